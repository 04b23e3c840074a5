from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import skbci
from skbci.evaluation import bits_per_minute, compare, summarize

NORMAL = stats.zscore(stats.norm.ppf(np.linspace(0.05, 0.95, 10)), ddof=1)
BASE = np.linspace(0.6, 0.8, 10)


def results(**differences):
    scores = {"FRL": BASE} | {name: BASE - values for name, values in differences.items()}
    rows = [
        {"protocol": name, "subject": subject, "day": day, "r": value if day > 1 else 99.0}
        for name, values in scores.items()
        for subject, value in enumerate(values)
        for day in (1, 2, 3)
    ]
    table = pd.DataFrame(rows)
    return table.assign(condition="VR", axis="x", training_day=table["day"] == 1)


def test_normal_differences_get_anova_and_t_tests():
    shift = 5.8386 / np.sqrt(10)
    found = compare(
        results(
            FDG=0.1 * (NORMAL + shift), SAT=0.1 * (np.roll(NORMAL, 3) + 3), WSR=0.1 * NORMAL[::-1]
        )
    )
    assert found.parametric
    assert found.pairs.loc["FDG", ["statistic", "effect_size", "p"]].tolist() == pytest.approx(
        [5.8386, 1.8463, 0.0005], abs=5e-5
    )
    scores = found.scores.to_numpy()
    residual = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
    assert found.omnibus_statistic == pytest.approx(
        10 * scores.mean(0).var(ddof=1) / (np.square(residual).sum() / 27)
    )
    assert all(
        text in str(found) for text in ("|t(9)|", "5.8386", "1.8463", "0.7000 (0.0673)", "ANOVA")
    )


def test_one_skewed_pair_makes_the_whole_family_nonparametric():
    found = compare(
        results(FDG=np.geomspace(0.001, 0.5, 10), SAT=0.01 * (NORMAL + 5), WSR=0.01 * NORMAL + 1e-4)
    )
    assert not found.parametric
    for name in "FDG", "SAT":
        assert found.pairs.loc[name, ["statistic", "effect_size", "p"]].tolist() == pytest.approx(
            [0, 0.8864, 0.0059], abs=5e-5
        )
    assert found.omnibus_statistic == stats.friedmanchisquare(*found.scores.T.to_numpy()).statistic
    assert "Friedman" in str(found)


def test_identical_protocols_and_unclear_requests():
    table = results(FDG=np.zeros(10))
    assert compare(table).pairs.loc["FDG", "p"] == 1
    with pytest.raises(ValueError, match="condition must be one of"):
        compare(pd.concat([table, table.assign(condition="2D")]))
    with pytest.raises(ValueError, match="three or more"):
        compare(table[table["subject"] < 2])


def study():
    """Two axes, with scores that fall from day to day."""
    table = results(FDG=0.1 * NORMAL, SAT=0.1 * NORMAL[::-1] + 0.1)
    table["r"] -= 0.1 * table["day"]
    table = pd.concat([table, table.assign(axis="y", r=table["r"] - 0.2)], ignore_index=True)
    return table.assign(rmse=1 - table["r"])


@pytest.mark.parametrize("report", [compare, summarize])
@pytest.mark.parametrize("score", ["dropped", np.nan, np.inf])
@pytest.mark.parametrize(
    "gap",
    [
        "day == 3",
        "day > 1",
        "day == 2 and protocol == 'FDG'",
        "axis == 'y'",
        "protocol == 'SAT'",
        "day == 2 and protocol == 'FRL' and axis == 'x'",
    ],
)
def test_a_subject_with_a_gap_is_named(report, score, gap):
    table = study()
    lost = table.eval(f"subject == 4 and {gap}")
    table = table[~lost] if score == "dropped" else table.assign(r=table["r"].mask(lost, score))
    with pytest.raises(ValueError, match="Subject 4 has no finite r.*Subjects with gaps: 4. Leave"):
        report(table)


def test_other_uneven_studies_are_refused():
    table = study()
    fourth = table["subject"] == 4
    uneven = {
        "test day": table.assign(day=table["day"].mask(fourth & (table["day"] == 3), 4)),
        "Subject 4": table.assign(protocol=table["protocol"].mask(fourth, "shuffled EEG")),
        "SAT on test day 3": table.query("protocol != 'SAT' or day < 3"),
        "no subject": table.assign(subject=table["subject"].mask(fourth)),
    }
    for message, rows in uneven.items():
        with pytest.raises(ValueError, match=message):
            compare(rows)


def test_even_studies_give_the_same_means_however_they_are_written():
    table = study()
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(table["subject"] + table["day"], "D")
    forms = [
        table.sample(frac=1, random_state=0),
        table.query("day > 1"),
        table.assign(day=dates),
        table.assign(day=dates.astype(str)),
        table.assign(day=dates.dt.date),
        table.assign(day=table["subject"].astype(str) + "_" + table["day"].astype(str)),
        table.astype({"subject": "category", "protocol": "category", "training_day": int}),
        pd.concat([table, table.query("day == 3 and subject == 4")]),
    ]
    for form in forms:
        assert compare(form).scores["FRL"].tolist() == pytest.approx(BASE - 0.35)
        means = summarize(form).loc["VR"]
        assert means.loc["SAT", "r"][["x", "y", "overall"]].tolist() == pytest.approx(
            [0.35, 0.15, 0.25]
        )
        assert means.loc["FRL", ("rmse", "overall")] == pytest.approx(0.65)


def test_gaps_outside_a_comparison_do_not_stop_it():
    table = study().query("protocol != 'SAT' or subject != 4")
    table = pd.concat([table, table[1:].assign(condition="2D")])
    assert compare(table, protocols=["FDG", "FDG"], condition="VR").scores.shape == (10, 2)


def test_all_that_can_be_printed_is_ascii():
    assert str(compare(study())).isascii()
    sources = Path(skbci.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if not path.read_bytes().isascii()] == []


def test_information_rate():
    assert bits_per_minute([1, 0.25, 0.1], 4, 2.0).tolist() == pytest.approx([60, 0, 0])
    assert bits_per_minute(0.9, 2, 60) == pytest.approx(0.531, abs=1e-3)
