import pytest
from numpy.testing import assert_array_equal

import skbci
from skbci.imagery import Action, StoppingRule
from .. import cases

X, Y = cases.imagery(60, strength=0.7)
NEW = cases.imagery(60, strength=0.7, seed=1)[0]


def fitted(**options):
    return cases.selector("riemann", **{"n_steps": 0} | options).fit(X, Y)


def test_the_rule_that_was_found_can_be_read_given_back_and_stored(tmp_path):
    found = fitted(time_cost=0.2)
    given = fitted(init=StoppingRule(*found.rule_), time_cost=0)
    skbci.save(given, tmp_path / "m")
    assert found.decide(NEW).time.mean() < 1.5
    for model in given, skbci.load(tmp_path / "m"):
        assert model.rule_ == model.init == found.rule_
        assert_array_equal(model.decide(NEW).actions, found.decide(NEW).actions)


def test_each_number_does_what_it_says():
    never = fitted(init=StoppingRule(0, 10, 10)).decide(NEW)
    assert (never.actions == [Action.ONSET] + [Action.SUSTAIN] * 15).all()
    choosy = fitted(init=StoppingRule(0.3, 10, 10)).decide(NEW)
    assert (choosy.actions == Action.DISCARD).mean() == pytest.approx(0.3, abs=0.15)
    # So steep that it is crossed at the first window past half of the trial.
    assert_array_equal(fitted(init=StoppingRule(0, 1000, 0.5)).decide(NEW).time, 1.3)
    low, high = (fitted(init=StoppingRule(0, height, 100)).decide(NEW) for height in (0.2, 0.6))
    assert (low.time <= high.time).all()
    assert low.time.mean() < high.time.mean() - 0.3


@pytest.mark.parametrize("rule", [StoppingRule(0, 0.4, 1), StoppingRule(0.5, 0.22, 0.7)])
@pytest.mark.parametrize("mask", [True, False])
def test_ppo_starts_from_the_rules_own_actions(rule, mask):
    alone = fitted(init=rule, mask=mask)
    started = fitted(init=rule, mask=mask, n_steps=1, learning_rate=1e-12)
    assert (len(alone.curves_["agent_return"]), len(started.curves_["agent_return"])) == (0, 1)
    assert_array_equal(started.decide(NEW).actions, alone.decide(NEW).actions)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"init": StoppingRule(30, 1, 1)}, "init.discard"),
        ({"init": StoppingRule(0, 1, 0)}, "init.deadline"),
        ({"init": StoppingRule(0, 1, 1), "state": "features"}, "state='evidence'"),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(**options)
