"""Paired comparisons of protocols across subjects, as in the residual-SAC paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from skbci._core.rules import number, one_of, several
from ._summaries import subject_means

_MAX_SKEWNESS = 1.0


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of :func:`compare`; print it for a table."""

    metric: str
    reference: str
    #: One value for each subject (rows) and protocol (columns).
    scores: pd.DataFrame
    #: "mean (SD)" over subjects, for each protocol (rows) and axis (columns).
    descriptives: pd.DataFrame
    #: For each other protocol: ``difference`` (the reference less it), ``shapiro_p``,
    #: ``skewness``, ``statistic`` (t or W), Holm's ``p`` and ``effect_size`` (d or r_z).
    pairs: pd.DataFrame
    #: True for ANOVA and t-tests; False for Friedman and Wilcoxon.
    parametric: bool
    #: F or Q. NaN where only two protocols are compared without ANOVA.
    omnibus_statistic: float
    omnibus_p: float

    @property
    def differences(self) -> pd.DataFrame:
        """The reference less each other protocol, for each subject."""
        return self.scores[self.pairs.index].rsub(self.scores[self.reference], axis=0)

    def __repr__(self) -> str:
        n_subjects = len(self.scores)
        test, effect, omnibus = (
            (f"|t({n_subjects - 1})|", "|d|", "Repeated-measures ANOVA: F")
            if self.parametric
            else ("W", "r_z", "Friedman: Q")
        )
        tests = {
            "diff": self.pairs["difference"].map("{:+.4f}".format),
            test: self.pairs["statistic"].abs().map("{:.4f}".format),
            "p (Holm)": self.pairs["p"].map(_p_value),
            effect: self.pairs["effect_size"].abs().map("{:.4f}".format),
        }
        table = self.descriptives.assign(**tests).fillna("-").rename_axis(index=None, columns=None)
        lines = [
            f"{self.metric}: mean (SD) over {n_subjects} subjects; "
            f"diff is {self.reference} less each",
            table.to_string(),
        ]
        if not np.isnan(self.omnibus_statistic):
            lines.append(
                f"{omnibus} = {self.omnibus_statistic:.4f}, p {_p_value(self.omnibus_p, '= ')}"
            )
        return "\n".join(lines)


def compare(
    results: pd.DataFrame,
    metric: str = "r",
    *,
    reference: str = "FRL",
    protocols: Sequence[str] | None = None,
    condition: object = None,
    alpha: float = 0.05,
) -> Comparison:
    """Test one protocol against the others, on each subject's mean over the test days.

    If every pair's differences pass Shapiro-Wilk at ``alpha`` and have a skewness within 1, the
    family gets a repeated-measures ANOVA, paired t-tests and Cohen's d. Otherwise all of it gets
    Friedman's test, Wilcoxon's and r_z. The pairs' p-values are corrected by Holm's method.

    Parameters
    ----------
    results : DataFrame
        From :func:`evaluate_trajectories`. Every subject needs a finite score for each protocol
        of the family, on the same test days and axes, as in :func:`summarize`.
    metric : {"r", "rmse"}
        What to compare.
    reference : str
        The protocol that each other is compared with.
    protocols : list of str, optional
        The family. By default those of FDG, SAT, WSR and FRL that were run; name a control to
        include it.
    condition : optional
        Which condition, if there are several. They are never pooled.
    alpha : float
        Level of the normality check.

    Returns
    -------
    Comparison
        Prints like the paper's Tables 1 and 2.
    """
    one_of("r", "rmse")("metric", metric)
    alpha = number(0, 1)("alpha", alpha)
    conditions = tuple(results["condition"].unique().tolist())
    if condition is not None or len(conditions) > 1:
        results = results[results["condition"] == one_of(*conditions)("condition", condition)]
    available = tuple(results["protocol"].unique())
    if protocols is None:
        protocols = [name for name in ("FDG", "SAT", "WSR", "FRL") if name in available]
    one_of(*available)("reference", reference)
    asked = several(one_of(*available))("protocols", protocols) if len(protocols) else ()
    others = [name for name in dict.fromkeys(asked) if name != reference]
    family = [*others, reference]
    means = subject_means(results, [metric], family)
    overall = means[means["axis"] == "overall"]
    scores = overall.pivot(index="subject", columns="protocol", values=metric)[family]
    if not others or len(scores) < 3:
        raise ValueError(
            "A comparison needs two or more protocols, each scored on the same three or more "
            "subjects. Use summarize() for fewer."
        )
    differences = scores[others].rsub(scores[reference], axis=0)
    pairs = pd.DataFrame({name: _diagnostics(column) for name, column in differences.items()}).T
    parametric = bool(
        ((pairs["shapiro_p"] > alpha) & (pairs["skewness"].abs() <= _MAX_SKEWNESS)).all()
    )
    tests = [(_paired_t if parametric else _wilcoxon)(differences[name]) for name in others]
    pairs[["statistic", "p", "effect_size"]] = tests
    pairs["p"] = multipletests(pairs["p"], method="holm")[1]

    grouped = means.groupby(["protocol", "axis"], sort=False)[metric]
    cells = grouped.agg(["mean", "std"]).apply("{0[mean]:.4f} ({0[std]:.4f})".format, axis=1)
    descriptives = cells.unstack("axis").loc[family, means["axis"].unique()]
    return Comparison(
        metric, reference, scores, descriptives, pairs, parametric, *_omnibus(scores, parametric)
    )


def _diagnostics(differences: pd.Series) -> dict[str, float]:
    varies = np.ptp(differences) > 1e-12
    return {
        "difference": differences.mean(),
        "shapiro_p": stats.shapiro(differences).pvalue if varies else np.nan,
        "skewness": stats.skew(differences) if varies else np.nan,
    }


def _paired_t(differences: pd.Series) -> tuple[float, float, float]:
    test = stats.ttest_1samp(differences, 0)
    return test.statistic, test.pvalue, test.statistic / np.sqrt(len(differences))


def _wilcoxon(differences: pd.Series) -> tuple[float, float, float]:
    # A corrector that fell back leaves differences of exactly 0, which the test drops.
    changed = differences[differences != 0]
    if changed.empty:
        return 0.0, 1.0, 0.0
    test, z = stats.wilcoxon(changed), stats.wilcoxon(changed, method="asymptotic").zstatistic
    return test.statistic, test.pvalue, abs(z) / np.sqrt(len(changed))


def _omnibus(scores: pd.DataFrame, parametric: bool) -> tuple[float, float]:
    if parametric:
        long = scores.stack().rename("score").reset_index()
        row = AnovaRM(long, "score", "subject", ["protocol"]).fit().anova_table.iloc[0]
        return float(row["F Value"]), float(row["Pr > F"])
    if scores.shape[1] < 3:
        return np.nan, np.nan
    test = stats.friedmanchisquare(*scores.T.to_numpy())
    return float(test.statistic), float(test.pvalue)


def _p_value(p: float, equals: str = "") -> str:
    return "<0.0001" if p < 1e-4 else f"{equals}{p:.4f}"
