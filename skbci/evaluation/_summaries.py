"""Average a trajectory study's scores, over the same days and axes for every subject."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skbci._core.validation.order import in_order

_KEYS = ["subject", "condition", "protocol", "day", "axis", "training_day"]
_DATE = r"\d{4}-?\d\d-?\d\d"


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Mean r and RMSE over subjects, by axis and overall, leaving out the training day.

    Within a condition, every subject needs a finite score for each protocol, on the same test
    days and axes. Otherwise the means would not compare, and an error names what is missing.
    Where each subject has dates or labels of their own, days are matched by their order.
    Repeats of a score, as from several seeds, are averaged first.

    Parameters
    ----------
    results : DataFrame
        From :func:`evaluate_trajectories`.

    Returns
    -------
    DataFrame
        One row for each condition and protocol. RMSE is in the targets' unit.
    """
    means = subject_means(results, ["r", "rmse"]).groupby(
        ["condition", "protocol", "axis"], sort=False
    )
    return means[["r", "rmse"]].mean().unstack("axis", sort=False)


def subject_means(
    results: pd.DataFrame, metrics: list[str], protocols: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each subject's mean over the test days, for each axis and for "overall"."""
    tested = []
    for rows in _conditions(results, metrics):
        kept = rows[~rows["training_day"]]
        if kept.empty:
            raise ValueError(
                f"Condition {rows['condition'].iloc[0]} holds only the training day. Read its WSR "
                "rows directly."
            )
        # Subjects and protocols come from all rows, so that none vanishes with its test days.
        asked = rows["protocol"].unique() if protocols is None else protocols
        kept = kept[kept["protocol"].isin(asked)]
        days = kept if len(kept) else rows[~rows["training_day"]]
        cells = days[["day", "training_day"]].merge(pd.DataFrame({"protocol": asked}), how="cross")
        tested.append(_complete(kept, metrics, cells, rows))
    keys = ["condition", "protocol", "subject"]
    by_axis = pd.concat(tested).groupby([*keys, "axis"], sort=False)[metrics].mean().reset_index()
    overall = by_axis.groupby(keys, sort=False)[metrics].mean().reset_index()
    return pd.concat([by_axis, overall.assign(axis="overall")], ignore_index=True)


def daily_scores(results: pd.DataFrame, metric: str) -> list[pd.DataFrame]:
    """For each condition, one row a score. Each day that a protocol has, every subject has."""
    return [
        _complete(rows, [metric], rows[["day", "training_day", "protocol"]], rows)
        for rows in _conditions(results, [metric])
    ]


def _conditions(results: pd.DataFrame, metrics: list[str]) -> list[pd.DataFrame]:
    """Each condition's rows, with days that mean the same for every subject."""
    if results.empty or not {*_KEYS, *metrics} <= set(results):
        raise ValueError(
            f"results needs rows with the columns {[*_KEYS, *metrics]}. Pass the table from "
            "evaluate_trajectories()."
        )
    if unlabelled := [key for key in _KEYS if results[key].isna().any()]:
        raise ValueError(f"Some rows of results have no {unlabelled[0]}. Label or remove them.")
    results = results.astype({"training_day": bool}).reset_index(drop=True)
    return [_with_shared_days(rows) for _, rows in results.groupby("condition", sort=False)]


def _with_shared_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Number each subject's days from 1, if their labels are that subject's own."""
    by_subject = rows.groupby("subject")["day"]
    if rows["day"].astype(str).str.match(_DATE).all():
        own = len({min(days.tolist()) for _, days in by_subject}) > 1
    else:
        own = by_subject.ngroups > 1 and rows.groupby("day")["subject"].nunique().max() == 1
    if not own:
        return rows
    places = [
        pd.Series(pd.Index(in_order(days.to_numpy())).get_indexer(days) + 1, days.index)
        for _, days in by_subject
    ]
    return rows.assign(day=pd.concat(places))


def _complete(
    kept: pd.DataFrame, metrics: list[str], cells: pd.DataFrame, whole: pd.DataFrame
) -> pd.DataFrame:
    """One row for each of ``cells``, and each subject and axis of ``whole``, or else an error."""
    wanted = cells.drop_duplicates()
    for key in "condition", "subject", "axis":
        wanted = wanted.merge(whole[[key]].drop_duplicates(), how="cross")
    scores = kept.groupby(_KEYS, sort=False)[metrics].mean(skipna=False).reset_index()
    found = wanted.merge(scores, how="left")
    gaps = found[~np.isfinite(found[metrics].to_numpy(float, na_value=np.nan)).all(axis=1)]
    if len(gaps):
        gap, subjects = gaps.iloc[0], ", ".join(map(str, gaps["subject"].unique()))
        role = "training" if gap["training_day"] else "test"
        raise ValueError(
            f"Subject {gap['subject']} has no finite {' or '.join(metrics)} for {gap['protocol']} "
            f"on {role} day {gap['day']}, axis {gap['axis']}, in condition {gap['condition']}, so "
            f"the means would cover different subjects, days or axes. Subjects with gaps: "
            f"{subjects}. Leave them out, or keep what all have, as in "
            "results[results['day'].isin(days)]. If days differ in name only, number them alike."
        )
    return scores
