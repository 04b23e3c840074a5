import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbci import CausalBandpass
from skbci.plotting import plot_decision_process, plot_ersp
from skbci.plotting._erds import erds
from .. import cases

TIMES = np.arange(300) / cases.SFREQ - 1


def desynchronising(n_trials):
    """A 12 Hz rhythm that loses three quarters of its power at 0.5 s."""
    rng = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * 12 * TIMES + rng.uniform(0, 7, (n_trials, 1)))
    return wave * np.where(TIMES < 0.5, 2, 1) + rng.normal(0, 0.3, wave.shape)


X, LABELS = cases.imagery(n_times=300)
X[:, 2] = 1e-5 * desynchronising(len(X))
EPOCHS = cases.as_epochs(X, -1)


def image(figure):
    """The times and values of a figure's map."""
    mesh = figure.axes[0].collections[0]
    edges = mesh.get_coordinates()[0, :, 0]
    return (edges[1:] + edges[:-1]) / 2, mesh.get_array()


@pytest.mark.parametrize("n_trials", [6, 80])
def test_the_map_finds_a_planted_desynchronisation_and_little_else(n_trials):
    found = erds(desynchronising(n_trials) + 500 * TIMES, cases.SFREQ, -1, (-1, 0), 0.05)
    after = found.freqs == 12, found.times > 0.8
    assert found.change[after].mean() == pytest.approx(-75, abs=3)
    assert found.significant[after].all()
    assert not found.significant[found.freqs > 22].any()
    assert not found.significant[:, found.times < 0].any()


@pytest.mark.parametrize("n_trials", [2, 12])
def test_white_noise_rarely_shows_any_contour(n_trials):
    noise = np.random.default_rng(0).standard_normal((30, n_trials, 150))
    marked = [erds(trials, 100, -0.5, (-0.5, 0), 0.05).significant.any() for trials in noise]
    assert sum(marked) <= 4


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ((-2, 0), "outside the epoch"),
        ((1, 3), "outside the epoch"),
        ((-1, -0.8), "edge"),
        ((1.85, None), "edge"),
        ((0, 0), "0.1 s or more"),
        ((0, -0.5), "0.1 s or more"),
        ((np.nan, 0), "must be a number"),
    ],
)
def test_a_baseline_needs_a_stretch_clear_of_the_edges(baseline, message):
    with pytest.raises(ValueError, match=message):
        erds(X[:, 2], cases.SFREQ, -1, baseline, 0.05)


def test_the_default_baseline_is_before_the_event_if_it_can_be():
    for tmin, expected in (-1, (-0.81, 0)), (0, (0.19, 0.5)), (0.5, (0.69, 1)):
        assert erds(X[:3, 2], 100, tmin, None, 0.05).baseline == pytest.approx(expected, abs=0.01)


def test_a_flat_channel_is_refused():
    with pytest.raises(ValueError, match="flat"):
        erds(np.full((4, 300), 3e-3), cases.SFREQ, -1, None, 0.05)


@pytest.mark.parametrize("filtered", [False, True])
def test_the_decision_process_is_in_the_epochs_time(filtered):
    model = cases.selector("riemann")
    if filtered:
        model = make_pipeline(CausalBandpass(), model)
    model.fit(EPOCHS, LABELS)
    reordered = EPOCHS.copy().reorder_channels(cases.CHANNELS[::-1])
    for fitted, trials in (model, reordered), (FrozenEstimator(model), X):
        figure = plot_decision_process(fitted, trials, LABELS, channel="Cz", baseline=(-1, 0))
        times, change = image(figure)
        assert times[0] == pytest.approx(-0.8, abs=0.03)
        assert change[4, times < 0.2].mean() == pytest.approx(0, abs=3)
        assert change[4, times > 0.8].mean() == pytest.approx(-75, abs=3)
        assert figure.axes[0].get_title() == "0, Cz, 12 trials, baseline -0.81 to 0.00 s"
        assert figure.axes[2].lines[0].get_xdata()[0] == pytest.approx(-0.5)


def test_arrays_have_no_time_before_0_and_no_names_until_epochs_bring_them():
    model = cases.selector("riemann").fit(X, LABELS)
    with pytest.raises(ValueError, match="outside the epoch.*pass Epochs"):
        plot_decision_process(model, X, LABELS, baseline=(-1, 0))
    with pytest.raises(ValueError, match="needs names"):
        plot_decision_process(model, X, LABELS, channel="Cz")
    times, change = image(plot_decision_process(model, EPOCHS, LABELS, channel="Cz"))
    assert change[4, times > 0.8].mean() == pytest.approx(-75, abs=3)


def test_a_step_that_crops_arrays_leaves_the_time_unknown():
    crop = FunctionTransformer(lambda trials: trials[..., 100:])
    model = make_pipeline(CausalBandpass(), crop, cases.selector("riemann")).fit(EPOCHS, LABELS)
    with pytest.raises(ValueError, match="time is unknown"):
        plot_decision_process(model, EPOCHS, LABELS)


def test_the_ersp_of_a_pipeline_has_names_while_they_hold_and_no_padding():
    ersp = cases.ersp(tmin=-1, freqs=[0, 12, 30], step=0.1, context=15)
    model = make_pipeline(CausalBandpass(1, 45), ersp).fit(EPOCHS)
    figure = plot_ersp(model, X, channel="Cz")
    times, change = image(figure)
    assert figure.axes[0].get_title() == "Cz"
    assert times[0] == pytest.approx(-0.7)  # the wavelets have settled
    assert_allclose(change[0, times > 1], -6, atol=1)
    reverse = FunctionTransformer(lambda trials: trials[:, ::-1])
    model = make_pipeline(CausalBandpass(1, 45), reverse, ersp).fit(EPOCHS)
    with pytest.raises(ValueError, match="reordered"):
        plot_ersp(model, EPOCHS, channel="Cz")
    assert plot_ersp(model, EPOCHS, channel=1).axes[0].get_title() == "Channel 1"
