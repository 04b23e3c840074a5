"""What ``fit`` does with ``days`` and ``sample_weight``."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from .. import cases

DAYS = np.arange(120) // 40


def drifting(gains, seed=0, strength=0.45):
    """Each day, the first channel has another gain."""
    X, y = cases.imagery(120, strength=strength, seed=seed)
    X[:, 0] *= np.array(gains)[DAYS, None]
    return X, y


def test_new_trials_are_expected_to_be_like_the_last_day_however_days_are_named():
    (X, y), later = drifting([0.6, 1.5, 1.6]), drifting([1.6] * 3, seed=1)
    numbered = cases.sliding().fit(X, y, days=DAYS)
    for names in ["day2", "day9", "day10"], ["pre", "mid", "post"]:
        named = cases.sliding().fit(X, y, days=np.array(names)[DAYS])
        assert_array_equal(named.predict_proba(X), numbered.predict_proba(X))
    assert numbered.score(*later) > cases.sliding().fit(X, y, days=-DAYS).score(*later) + 0.05


def test_after_days_that_differed_a_new_days_shift_is_followed_sooner():
    later = drifting([1.7] * 3, seed=1)[0]

    def shift_followed(gains):
        model = cases.sliding().fit(*drifting(gains), days=DAYS)
        before = model.predict_proba(later)[:, 1].mean()
        return model.adapt(later[:2], [0, 1]).predict_proba(later)[:, 1].mean() - before

    assert shift_followed([0.55, 1.35, 1]) > 1.3 * shift_followed([1] * 3) > 0


def test_the_last_day_wins_where_the_pattern_has_changed():
    (X, y), later = drifting([1] * 3), drifting([1] * 3, seed=1)
    X[DAYS < 2, :2] = X[DAYS < 2, 1::-1]
    plain, dated = (cases.sliding().fit(X, y, days=own) for own in (None, DAYS))
    assert dated.score(*later) > 0.75 > plain.score(*later)


@pytest.mark.parametrize("groups", [np.arange(120), np.arange(120) % 2], ids=["tiny", "one class"])
def test_days_that_could_not_show_their_own_centre_are_joined(groups):
    X, y = drifting([1] * 3)
    assert cases.sliding().fit(X, y, days=groups).score(*drifting([1] * 3, seed=1)) > 0.8


MODELS = {
    "bank": cases.sliding(),
    "network": cases.sliding(cases.network("logpower", max_epochs=30)),
    "own": cases.sliding(
        make_pipeline(Covariances(), TangentSpace(), LogisticRegression()), stride=0.5
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_heavy_trials_outvote_light_ones(name):
    (X, y), light = cases.imagery(48), np.arange(48) >= 16
    model = sklearn.clone(MODELS[name])
    model.fit(X, np.where(light, 1 - y, y), sample_weight=np.where(light, 0.02, 1))
    assert model.score(*cases.imagery(seed=1)) > 0.9


def test_a_trial_of_no_weight_is_left_out_and_still_transformed():
    (X, y), kept = cases.imagery(40, strength=0.7), np.arange(40) % 5 > 0
    weighted, without = cases.selector(n_steps=0), cases.selector(n_steps=0)
    handed_on = weighted.fit_transform(X, np.where(kept, y, 0), sample_weight=7 * kept)
    assert_allclose(handed_on[kept], without.fit_transform(X[kept], y[kept]))
    assert_allclose(handed_on[~kept], without.transform(X[~kept]))


def test_both_are_routed_without_being_requested():
    (X, y), weights = drifting([0.6, 1.5, 1.6]), 1 + np.arange(120)
    direct = cases.sliding().fit(X, y, days=DAYS, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(cases.sliding()).fit(X, y, days=DAYS, sample_weight=weights)
    assert_array_equal(routed.predict_proba(X), direct.predict_proba(X))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sample_weight": -np.ones(24)}, "from 0 up"),
        ({"sample_weight": np.arange(24) % 2}, "class has no sample_weight"),
        ({"days": np.ones(5)}, "days has 5"),
    ],
)
def test_values_that_cannot_be_meant_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        cases.sliding().fit(*cases.imagery(), **given)
