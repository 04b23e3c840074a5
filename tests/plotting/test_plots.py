import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from skbci import plotting
from skbci.evaluation import compare
from .. import cases
from ..evaluation.test_statistics import NORMAL, results

X, LABELS = cases.imagery(seed=1)
DECODED, Y = cases.decoded_reaches()
STUDY = results(FDG=0.1 * NORMAL, SAT=0.2 * NORMAL[::-1] + 0.1)
SWEEP = pd.DataFrame({"parameter": "window", "value": [0.5, 1], "accuracy": 0.8, "kept_share": 0.5})
# Subjects 1 and 2 score 0.6 and 0.8, plus 0.1 with a prior and 0.05 with feedback.
CURVES = pd.DataFrame(
    [
        (name, subject, size, prior, how, 0.4 + subject / 5 + prior / 10 + gain + by_seed)
        for name, prior, how, gain in [
            ("ours", True, "none", 0),
            ("ours", True, "feedback", 0.05),
            ("peer", False, "none", 0),
        ]
        for size in ("all", 10, 5, 0)[: 3 + prior]
        for subject in (1, 2)
        for by_seed in (-0.03, 0.03)
    ],
    columns=["estimator", "subject", "trials_per_class", "prior", "adaptation", "accuracy"],
)
# Each plot, and the axes that it needs.
PLOTS = {
    "plot_decision_process": (lambda: (cases.fitted("selector"), X, LABELS), {}, 3),
    "plot_actions": (lambda: (cases.fitted("selector").decide(X),), {}, None),
    "plot_accuracy_vs_time": (lambda: (cases.fitted("selector").decide(X), LABELS), {}, None),
    "plot_sweep": (lambda: (SWEEP,), {}, 2),
    "plot_ersp": (lambda: (cases.fitted("ersp"), cases.reaching()[0]), {}, None),
    "plot_trajectories": (lambda: (Y, DECODED), {"step": 0.1}, 2),
    "plot_paths": (lambda: (np.ones((1, 5, 3)),), {"step": 0.1}, None),
    "plot_scores_by_day": (lambda: (STUDY,), {}, 1),
    "plot_calibration_curves": (lambda: (CURVES,), {}, 2),
    "plot_paired_differences": (lambda: (compare(STUDY),), {}, 4),
    "plot_training_curves": (lambda: (cases.fitted("trajectory"),), {}, 3),
}


@pytest.mark.parametrize("name", plotting.__all__)
def test_each_draws_into_the_axes_given_and_labels_them(name):
    arguments, options, n_axes = PLOTS[name]
    projection = {"projection": "3d"} if name == "plot_paths" else {}
    figure, axes = plt.subplots(n_axes or 1, subplot_kw=projection)
    where = {"ax" if n_axes is None else "axes": axes}
    assert getattr(plotting, name)(*arguments(), **options, **where) is figure
    assert all(ax.has_data() and ax.get_ylabel() for ax in np.ravel(axes))
    assert np.ravel(axes)[-1].get_xlabel()


def test_paths_are_summed_velocities():
    line = plotting.plot_paths(np.ones((1, 5, 3)), step=0.1).axes[0].lines[0]
    assert_allclose(line.get_data_3d()[2], 0.1 * np.arange(6))


def test_paths_keep_the_distance_covered_in_a_gap_and_end_with_the_target():
    target = np.ones((1, 8, 3))
    target[0, [2, 3, 7]] = np.nan
    for line in plotting.plot_paths(target, np.ones((1, 7, 3)), step=0.1).axes[0].lines:
        assert line.get_data_3d()[0][-1] == pytest.approx(0.7)


def test_inputs_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="same trials"):
        plotting.plot_trajectories(Y, DECODED[1:], step=0.1)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        plotting.plot_actions(cases.fitted("selector").decide(X), order=[2, 1])
    with pytest.raises(ValueError, match="different people"):
        plotting.plot_sweep(pd.concat([SWEEP.assign(subject=1), SWEEP[:1].assign(subject=2)]))


def test_decisions_are_drawn_in_the_epochs_time_if_told_it():
    decision = cases.fitted("selector").decide(X)
    cutoffs, point = plotting.plot_accuracy_vs_time(decision, LABELS, tmin=-1).axes[0].lines
    assert_allclose(cutoffs.get_xdata(), decision.window_time - 1)
    assert_allclose(point.get_xdata(), decision.time.mean() - 1)
    shifted, plain = (plotting.plot_actions(decision, tmin=tmin).axes[0] for tmin in (-1, None))
    assert_allclose(shifted.get_xlim(), np.subtract(plain.get_xlim(), 1))
    assert "first sample" in plain.get_xlabel()


def test_training_curves_are_found_in_frozen_and_nested_pipelines():
    fitted = cases.fitted("trajectory")
    nested = make_pipeline(FrozenEstimator(fitted[:2]), fitted[2:])
    assert len(plotting.plot_training_curves(nested).axes) == 3


def test_scores_are_drawn_in_the_days_order_over_the_same_subjects():
    study = STUDY.assign(r=STUDY["day"] / 10)
    dates = pd.Timestamp("2025-01-01") + pd.to_timedelta(study["subject"] + study["day"], "D")
    for table in study, study.assign(day=dates):
        ax = plotting.plot_scores_by_day(table[::-1]).axes[0]
        assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3"]
        assert_allclose(ax.containers[0][0].get_xydata(), [[1, 0.2], [2, 0.3]])
    gap = (study["subject"] == 4) & (study["day"] == 3)
    for table in study[~gap], study.assign(r=study["r"].mask(gap)):
        with pytest.raises(ValueError, match="Subject 4 .* day 3"):
            plotting.plot_scores_by_day(table)


def test_calibration_curves_run_from_few_trials_to_all_over_the_same_subjects():
    for table in CURVES, CURVES.astype({"trials_per_class": str}):
        plain, adapted = plotting.plot_calibration_curves(table).axes
        assert [label.get_text() for label in plain.get_xticklabels()] == ["0", "5", "10", "all"]
        for ax, level in (plain, 80), (adapted, 85):
            (ours, _, (bars,)), (peer, *_) = ax.containers
            assert_allclose(ours.get_xydata(), [[x, level] for x in range(4)], atol=0.1)
            assert_allclose(bars.get_segments()[0][:, 1], [level - 10, level + 10])
            assert_allclose(peer.get_xydata(), [[x, 70] for x in (1, 2, 3)], atol=0.1)
            assert (ours.get_linestyle(), peer.get_linestyle()) == ("-", "--")
            assert (peer.get_alpha() < 1) == (ax is adapted)
    with pytest.raises(ValueError, match="different people"):
        plotting.plot_calibration_curves(CURVES[2:])
    with pytest.raises(ValueError, match="evaluate_calibration"):
        plotting.plot_calibration_curves(CURVES, "seconds")


def test_a_users_text_stays_text():
    names = [r"$\nonsense$", "_hidden"]
    figure = plotting.plot_accuracy_vs_time(
        dict.fromkeys(names, cases.fitted("selector").decide(X)), LABELS
    )
    figure.canvas.draw()
    assert len(figure.axes[0].get_legend().get_texts()) == 3
