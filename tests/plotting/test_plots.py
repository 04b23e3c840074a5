import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbci import plotting
from skbci.evaluation import compare
from skbci.plotting._decisions import _erds

from .. import cases
from ..evaluation.test_statistics import NORMAL, results

X, LABELS = cases.imagery(seed=1)
DECODED, Y = cases.decoded_reaches()
STUDY = results(FDG=0.1 * NORMAL, SAT=0.2 * NORMAL[::-1] + 0.1)
SWEEP = pd.DataFrame({"parameter": "window", "value": [0.5, 1], "accuracy": 0.8, "kept_share": 0.5})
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
    "plot_paired_differences": (lambda: (compare(STUDY),), {}, 4),
    "plot_training_curves": (lambda: (cases.fitted("trajectory"),), {}, 3),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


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


def test_the_map_finds_a_planted_desynchronisation_and_little_else():
    rng, times = np.random.default_rng(0), np.arange(300) / 100
    wave = np.sin(2 * np.pi * 12 * times + rng.uniform(0, 7, (80, 1))) * np.where(times < 1.5, 2, 1)
    at, freqs, change, significant = _erds(
        wave + rng.normal(0, 0.3, wave.shape), 100, (0.3, 1), 0.05
    )
    assert_allclose(change[freqs == 12][0, (at > 1.8) & (at < 2.7)], -75, atol=3)
    assert significant[freqs == 12][0, at > 1.8].all()
    assert significant[freqs > 20].mean() < 0.15


def test_a_users_text_stays_text():
    names = [r"$\nonsense$", "_hidden"]
    figure = plotting.plot_accuracy_vs_time(
        dict.fromkeys(names, cases.fitted("selector").decide(X)), LABELS
    )
    figure.canvas.draw()
    assert len(figure.axes[0].get_legend().get_texts()) == 3
