"""Reports and statistics, against answers worked out by hand."""

import numpy as np
import pytest

from skbci.evaluation import bits_per_minute, compare, decision_report, fixed_cutoffs
from skbci.imagery import Decision
from .test_statistics import NORMAL, results

# Each window's probability of "b", which is every trial's label.
WINDOWS = np.array([[0.9, 0.8, 0.4], [0.4, 0.9, 0.4], [0.1, 0.6, 0.9], [0.1, 0.1, 0.9]])
DECIDED = np.array([0.85, 0.65, 0.75, 0.9])
DECISION = Decision(
    actions=np.array([[1, 3, -1], [1, 3, -1], [0, 1, 2], [0, 0, 1]]),
    window_proba=np.dstack([1 - WINDOWS, WINDOWS]),
    proba=np.column_stack([1 - DECIDED, DECIDED]),
    time=np.array([2.0, 2, 3, 3]),
    window_time=np.array([1.0, 2, 3]),
    classes=np.array(["a", "b"]),
)


def test_a_fixed_cutoff_averages_all_windows_up_to_its_time():
    assert fixed_cutoffs(DECISION, ["b"] * 4).to_dict("list") == {
        "seconds": [1, 2, 3],
        "accuracy": [0.25, 0.5, 0.75],
    }


def test_every_figure_of_a_decision_report():
    assert decision_report(DECISION, ["b"] * 4, pause=1.5).to_dict() == pytest.approx(
        {
            "accuracy": 1,
            "seconds": 2.5,
            "bits_per_minute": 60 / (2.5 + 1.5),
            "kept_share": 7 / 12,
            "all_windows_accuracy": 0.75,
            "cutoff_accuracy": 0.625,
        }
    )


def test_errors_are_spread_over_the_other_classes_in_the_information_rate():
    assert bits_per_minute(0.5, 4, 60) == pytest.approx(2 - 0.5 - 0.5 * np.log2(6))


def test_either_shapiros_test_or_skewness_alone_rules_out_the_t_test():
    two_humps = results(FDG=np.repeat([0.1, 0.3], 5) + 0.001 * NORMAL)
    assert not compare(two_humps).parametric
    assert compare(two_humps, alpha=0).parametric
    assert not compare(results(FDG=np.geomspace(0.001, 0.5, 10)), alpha=0).parametric


def test_differences_are_the_reference_less_the_other():
    found = compare(results(FDG=0.1 + 0.01 * NORMAL))
    assert found.pairs.loc["FDG", "difference"] == pytest.approx(0.1)
    assert found.differences["FDG"].tolist() == pytest.approx(0.1 + 0.01 * NORMAL)
    # With two protocols, the ANOVA is the t-test.
    assert np.log(found.omnibus_p) == pytest.approx(np.log(found.pairs.loc["FDG", "p"]))


def test_subjects_with_no_difference_do_not_count_in_wilcoxons_effect_size():
    found = compare(results(FDG=np.r_[np.zeros(4), np.geomspace(0.001, 0.5, 6)]))
    z = (6 * 7 / 4) / np.sqrt(6 * 7 * 13 / 24)
    assert found.pairs.loc["FDG", ["p", "effect_size"]].tolist() == pytest.approx(
        [2 / 2**6, z / np.sqrt(6)]
    )
