import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import pearsonr

from skbci import metrics
from . import cases

rng = np.random.default_rng(0)
TRUE = rng.standard_normal((5, 30, 3))
PRED = TRUE + rng.standard_normal(TRUE.shape)


def test_correlation_is_scipys_averaged_over_trials_in_any_unit():
    expected = pearsonr(TRUE, PRED, axis=1).statistic
    assert_allclose(metrics.trajectory_correlation(TRUE, PRED, per_axis=True), expected.mean(0))
    assert_allclose(metrics.trajectory_correlation(1e-12 * TRUE, 1e-9 * PRED), expected.mean())
    weighted = metrics.trajectory_correlation(TRUE, PRED, sample_weight=[1, 0, 0, 0, 0])
    assert_allclose(weighted, expected[0].mean())


def test_rmse_is_averaged_after_the_root():
    assert metrics.trajectory_rmse([[0, 0], [0, 0]], [[3, -3], [1, 1]]) == 2


@pytest.mark.parametrize("metric", [metrics.trajectory_correlation, metrics.trajectory_rmse])
def test_missing_samples_and_trials_are_left_out(metric):
    padded = TRUE.copy()
    padded[:, 20:] = padded[4] = np.nan
    assert_allclose(metric(padded, PRED), metric(TRUE[:4, :20], PRED[:4, :20]))
    with pytest.raises(ValueError, match="y_pred contains NaN"):
        metric(PRED, padded)
    with pytest.raises(ValueError, match="at the same step"):
        metric(TRUE, PRED[:, ::2])


def test_a_constant_scores_zero():
    assert metrics.trajectory_correlation(TRUE, np.full(TRUE.shape, 0.1)) == 0


def test_minmax_scaling():
    scaled = metrics.minmax_scale_trials([[1, 3, np.nan, 2], [5, 5, 5, 5]])
    assert_allclose(scaled[..., 0], [[0, 0.3, np.nan, 0.15], [0, 0, 0, 0]])


def test_scorers():
    (X, y), model = cases.reaching(seed=1), cases.fitted("ridge")
    errors = metrics.trajectory_rmse(y, model.predict(X), per_axis=True)
    assert metrics.correlation_scorer(model, X, y) == model.score(X, y)
    assert metrics.rmse_scorer(model, X, y) == -errors.mean()
    assert metrics.make_trajectory_scorer("rmse", axis=1)(model, X, y) == -errors[1]


READERS = [
    metrics.trajectory_correlation,
    metrics.trajectory_rmse,
    lambda y, _: metrics.minmax_scale_trials(y),
]


def waves(n_axes):
    return np.sin(np.linspace(0, 9, 100)[:, None] + 2.0 * np.arange(n_axes) ** 2)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("n_axes", [1, 2, 3, 6, 22])
def test_one_trajectory_is_not_read_as_many_trials(read, n_axes):
    y = waves(n_axes)
    with pytest.raises(ValueError, match=r"one trajectory of 100 steps.*\[None\]"):
        read(y, y)
    assert_allclose(metrics.trajectory_correlation(y[None], y[None]), 1)


def test_a_rough_trajectory_is_told_by_its_shape_alone():
    y = np.random.default_rng(1).standard_normal((100, 3))
    with pytest.raises(ValueError, match="one trajectory"):
        metrics.trajectory_correlation(y, y)
    assert_allclose(metrics.trajectory_correlation(y[..., None], y), 1)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1)])
def test_swapped_axes_are_refused(read, order):
    y = np.random.default_rng(1).standard_normal((8, 1, 3)) * waves(3)
    with pytest.raises(ValueError, match="look swapped"):
        read(y.transpose(order), y.transpose(order))


def test_short_trials_of_one_axis_and_of_many_are_scored():
    sorted_by_class = np.repeat([-1, 1], 50)[:, None] * [0, 1, 0.9, 0]
    noisy = sorted_by_class + 0.01 * np.random.default_rng(1).standard_normal((100, 4))
    for y in sorted_by_class, noisy, waves(22)[None, :10]:
        assert_allclose(metrics.trajectory_correlation(y, 2 * y), 1)


def test_rounding_is_not_scaled_up_and_weights_are_checked():
    assert not metrics.minmax_scale_trials([[0.3, 0.1 + 0.2, 0.3, 0.3]]).any()
    for weights in [1], [1, -1, 1, 1, 1], np.zeros(5):
        with pytest.raises(ValueError, match="each of the 5 trials"):
            metrics.trajectory_correlation(TRUE, PRED, sample_weight=weights)
