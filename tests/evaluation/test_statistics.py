import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skbci.evaluation import bits_per_minute, compare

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


def test_information_rate():
    assert bits_per_minute([1, 0.25, 0.1], 4, 2.0).tolist() == pytest.approx([60, 0, 0])
    assert bits_per_minute(0.9, 2, 60) == pytest.approx(0.531, abs=1e-3)
