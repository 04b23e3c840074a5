import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch.testing import assert_close

import skbci
from benchmarks.textbook import cnn_image_by_image
from skbci.kinematics.decoding import ridge_path
from skbci.kinematics.decoding.network import SharedCNN
from skbci.metrics import correlation_scorer, trajectory_correlation
from .. import cases

RIDGE = skbci.RidgeVelocityRegressor(context=cases.CONTEXT, random_state=0)


@pytest.mark.parametrize(("n_freqs", "width"), [(40, 40), (13, 27), (5, 10), (1, 1)])
def test_the_shared_pass_equals_image_by_image(n_freqs, width):
    torch.manual_seed(0)
    cnn = SharedCNN(3, n_freqs, width, (6, 5, 4), 0.25).eval()
    images = torch.randn(2, width + 20, n_freqs, 3)
    assert_close(cnn(images), cnn_image_by_image(cnn, images), atol=1e-4, rtol=0)


def test_the_images_are_never_built():
    cnn, images, sizes = SharedCNN(17, 40, 40, (32, 32, 32), 0.25), torch.randn(1, 164, 40, 17), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: (sizes.append(x.numel()), x)[1], lambda x: x
    ):
        cnn(images)
    assert sum(sizes) < 125 * 17 * 40 * 40 / 2


def noise_data(n_trials=40):
    rng = np.random.default_rng(0)
    y = rng.standard_normal((n_trials, 25, 2)).cumsum(axis=1)
    return cases.ersp().fit_transform(rng.standard_normal((n_trials, 8, 151)), y), y


@pytest.mark.parametrize(
    "decoder",
    [RIDGE, cases.cnn_lstm(max_epochs=8), cases.cnn_lstm(max_epochs=8, linear_path=False)],
)
def test_on_noise_out_of_fold_outputs_do_not_correlate(decoder):
    X, y = noise_data()
    assert abs(trajectory_correlation(y, clone(decoder).fit_transform(X, y))) < 0.12


@pytest.mark.parametrize("decoder", [RIDGE, cases.cnn_lstm()])
def test_a_trials_own_target_never_reaches_its_out_of_fold_output(decoder):
    X, y = cases.reaching()
    X = cases.ersp().fit_transform(X, y)
    changed = y.copy()
    # Reversed in time, so that the mean and spread of all targets stay as they were.
    changed[0] = np.roll(y[0], 9, axis=0)
    before, after = (clone(decoder).fit_transform(X, targets) for targets in (y, changed))
    assert_allclose(after[0], before[0], atol=1e-6)
    assert not np.allclose(after, before, atol=1e-3)


def test_two_people_are_each_decoded_by_a_model_of_the_other():
    X, y = cases.reaching(48)
    y[24:] *= -1
    images = cases.ersp().fit_transform(X, y)
    decoded = cases.cnn_lstm().fit_transform(images, y, subjects=np.arange(48) // 24)
    assert trajectory_correlation(y, decoded) < -0.8


def test_a_frozen_decoder_hands_on_out_of_fold_outputs():
    X, y = noise_data()
    decoder = clone(RIDGE).fit(X, y)
    assert decoder.score(X, y) > trajectory_correlation(y, decoder.out_of_fold_) + 0.1
    handed_on = decoder.transform(np.concatenate([X, X[:3, ::-1]]))
    assert type(handed_on) is np.ndarray
    assert_array_equal(handed_on[:40], decoder.out_of_fold_)
    assert_allclose(handed_on[40:], decoder.predict(X[:3, ::-1]), atol=1e-5)
    assert_array_equal(decoder.transform(X[..., :-8]), decoder.out_of_fold_[:, :-8])
    longer = np.concatenate([X, X[..., -5:]], axis=-1)
    assert_array_equal(decoder.transform(longer)[:, :25], decoder.out_of_fold_)
    honest = cases.corrector().fit(decoder.out_of_fold_[5:], y[5:])
    frozen = make_pipeline(FrozenEstimator(decoder), cases.corrector()).fit(X[5:], y[5:])
    assert_array_equal(frozen.predict(X), honest.predict(decoder.out_of_fold_))


@pytest.mark.parametrize("scoring", [None, correlation_scorer])
@pytest.mark.parametrize("frozen_ersp", [True, False])
def test_a_frozen_decoder_scores_nothing_on_noise_that_it_has_seen(scoring, frozen_ersp):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 8, 151)), rng.standard_normal((60, 25, 2)).cumsum(axis=1)
    front = make_pipeline(cases.ersp(), clone(RIDGE)).fit(X, y)
    assert front.score(X, y) > 0.15
    frozen = [FrozenEstimator(front)] if frozen_ersp else [front[0], FrozenEstimator(front[1])]
    pipeline = make_pipeline(*frozen, FunctionTransformer(np.array), cases.corrector())
    assert cross_val_score(pipeline, X, y, cv=2, scoring=scoring).mean() < 0.07


@pytest.mark.parametrize("tmin", [0, -0.2, -1.5])
@pytest.mark.parametrize("options", [{}, {"baseline": None}, {"causal": False}, "low-pass"])
def test_the_ersps_start_up_tells_a_linear_decoder_nothing(tmin, options):
    X = np.random.default_rng(0).standard_normal((400, 6, round(100 * (1.76 - tmin))))
    if options == "low-pass":
        X, options = skbci.CausalBandpass(None, 4, sfreq=100).fit_transform(X), {}
    speed = np.tile(np.sin(np.linspace(0, 2.2, 44)) ** 2, (400, 1))
    pipeline = make_pipeline(
        skbci.ERSPTransformer(sfreq=100, tmin=tmin, freqs=[0, 6, 10, 20, 30], **options),
        skbci.RidgeVelocityRegressor(random_state=0),
    )
    assert abs(pipeline.fit(X[:200], speed[:200]).score(X[200:], speed[200:])) < 0.12


def test_the_ridge_path_is_scikit_learns_ridge(monkeypatch):
    for name in "_SLOW_PENALTIES", "_POWER_PENALTIES":
        monkeypatch.setattr(ridge_path, name, (0.3,))
    monkeypatch.setattr(ridge_path, "_SHARPENED_PENALTY", 1e6)
    X, y = cases.reaching()
    X = cases.ersp(context=0).fit_transform(X, y)
    model = skbci.RidgeVelocityRegressor(context=0).fit(X, y)
    rows = model.scaling_.images(X, torch.device("cpu")).flatten(2).flatten(0, 1).numpy()
    expected = Ridge(0.3 * len(rows)).fit(rows, y.reshape(-1, 2)).predict(rows)
    assert_allclose(model.predict(X).reshape(-1, 2), expected, atol=1e-4)


def test_with_no_epochs_the_decoder_is_its_linear_path():
    X, y = noise_data()
    assert_allclose(
        cases.cnn_lstm(max_epochs=0, cv=5).fit(X, y).predict(X),
        clone(RIDGE).fit(X, y).predict(X),
        atol=1e-6,
    )


def test_the_plain_network_learns():
    X, y = cases.reaching(96, strength=3)
    pipeline = make_pipeline(
        cases.ersp(freqs=[0]), cases.cnn_lstm(linear_path=False, max_epochs=40, filters=(8, 8, 8))
    )
    assert pipeline.fit(X[:64], y[:64]).score(X[64:], y[64:]) > 0.7


def test_without_a_clock_neither_the_reset_nor_padding_tells_the_time():
    X, _ = noise_data(60)
    y = np.broadcast_to(np.exp(-np.arange(25) / 4)[:, None], (60, 25, 1))
    timed, untimed = (
        cases.cnn_lstm(use_time=use_time, max_epochs=25, batch_size=8)
        .fit(X[:40], y[:40])
        .score(X[40:], y[40:])
        for use_time in (True, False)
    )
    assert timed > 0.7
    assert abs(untimed) < 0.35
    X[..., :2] = 0
    with pytest.raises(ValueError, match="starts with padding"):
        cases.cnn_lstm(use_time=False).fit(X, y)


def test_the_mean_trajectory_skips_gaps_and_holds_its_end():
    y = np.array([[0.0, np.nan, 2, np.nan], [2, np.nan, 4, 8]])
    model = skbci.MeanTrajectoryRegressor(context=1).fit(np.ones((2, 1, 1, 5)), y)
    assert_array_equal(model.predict(np.ones((1, 1, 1, 6))), [[1, 2, 3, 8, 8]])
