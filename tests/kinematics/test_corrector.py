import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from torch import distributions
from torch.testing import assert_close

import skbci
from skbci.datasets import make_reaching
from skbci.kinematics.correction import environment, sac
from skbci.metrics import trajectory_correlation, trajectory_rmse
from .. import cases


def test_the_log_density_is_equation_6():
    torch.manual_seed(0)
    actor = sac.Actor(2, [9, 8, 3]).double()
    torch.nn.init.normal_(actor.network.layers[-1][0], std=0.5)
    actor.scale[:], actor.unit[:] = torch.tensor([0.1, 0.5, 2.0]), torch.tensor([0.1, 0.2, 0.3])
    observation, noise = 0.1 * torch.randn(2, 7, 9).double(), torch.randn(2, 7, 3).double()
    start = 0.05 * torch.randn(2, 7, 3).double()
    action, log_density = actor.sample(observation, start, noise)
    squash = [distributions.TanhTransform(), distributions.AffineTransform(0, actor.scale)]
    policy = distributions.TransformedDistribution(
        distributions.Normal(*actor.gaussian(observation, start)), squash
    )
    assert_close(log_density[..., 0], policy.log_prob(action).sum(-1))
    assert_close(actor(observation, start, noise), action)


def test_the_papers_observation_and_reward():
    decoded, y = cases.decoded_reaches()
    senses = environment.Senses.learn(decoded, y, history=0, use_time=True)
    sensed = environment.Sensed(*(torch.tensor(field)[None] for field in senses.watch(decoded)[0]))
    base = torch.tensor(senses.standard(decoded))[None]
    world = environment.World.of(sensed, base, 0.1 * base)
    seen, residuals = environment.roll_out(lambda observation, start, noise: 2 * start, world)
    velocity, time, linear, previous = seen.split([2, 1, 4, 2], dim=-1)
    assert_close(velocity, sensed.traces[..., 0, :])
    assert (time[0, 0, :, 0].diff() > 0).all()
    assert_close(linear, torch.cat([1.1 * base, 0.1 * base], dim=-1))
    assert_close(residuals, 0.2 * base)
    assert_close(previous[:, :, 1:], (base + residuals)[:, :, :-1])
    assert environment.reward(torch.tensor([3.0, torch.nan, -4.0])) == -5


def test_twin_critics_targets_and_temperature_all_learn(monkeypatch):
    learners, update = [], sac.SoftActorCritic.update
    monkeypatch.setattr(
        sac.SoftActorCritic,
        "update",
        lambda self, batch: (learners.append(self), update(self, batch)),
    )
    table_3 = {
        "hidden_size": 16,
        "n_actor_layers": 3,
        "n_critic_layers": 4,
        "discount": 0.9,
        "target_smoothing": 0.01,
    }
    cases.corrector(**table_3).fit(*cases.decoded_reaches())
    learner = learners[0]
    assert (len(learners), len(learner.actor.network.layers), len(learner.critics.layers)) == (
        50,
        4,
        5,
    )
    critics, targets = learner.critics.layers[1][0], learner.target_critics.layers[1][0]
    assert critics.shape == (2 * 2, 16, 16)
    assert not torch.equal(critics[0], critics[1])
    assert 0 < (critics - targets).abs().mean() < (critics[0] - critics[1]).abs().mean()
    assert (learner.log_temperature.exp() - 0.05).abs().min() > 1e-4


def test_on_simulated_days_the_policy_beats_the_decoder_and_the_mean_trajectory():
    data = make_reaching(sfreq=100, tracker_rate=20, random_state=7)
    train, y = data.day == 1, data.y[data.day > 1]
    pipeline = make_pipeline(
        skbci.ERSPTransformer(sfreq=100, tmin=data.tmin),
        skbci.CNNLSTMVelocityRegressor(cv=3, max_epochs=5, random_state=0),
        skbci.ResidualSACCorrector(fallback=False, random_state=0),
    ).fit(data.X[train], data.y[train])
    decoded = pipeline[:-1].predict(data.X[~train])
    corrected = pipeline[-1].predict(decoded)
    for other in decoded, np.broadcast_to(data.y[train].mean(axis=0), y.shape):
        assert trajectory_correlation(y, corrected) > trajectory_correlation(y, other) + 0.05
        assert trajectory_rmse(y, corrected) < 0.9 * trajectory_rmse(y, other)


def test_units_of_each_axis_do_not_matter_and_residuals_stay_in_scale():
    decoded, y = cases.decoded_reaches()
    units = np.array([1e3, 1e-4])
    plain = cases.corrector(action_scale=[0.01, 1]).fit(decoded, y).predict(decoded)
    scaled = cases.corrector(action_scale=[0.01, 1]).fit(decoded * units, y * units)
    assert_allclose(scaled.predict(decoded * units) / units, plain, atol=1e-3)
    largest = np.abs(plain - decoded).max(axis=(0, 1))
    assert 0 < largest[0] <= 0.0201 < largest[1]


def test_one_wild_decoded_trial_does_not_spoil_the_rest():
    decoded, y = cases.decoded_reaches()
    decoded[0] *= 1e4
    assert cases.corrector().fit(decoded, y).score(*cases.decoded_reaches(seed=1)) > 0.9


def test_a_perfect_decoder_or_axis_is_left_alone():
    decoded, y = cases.decoded_reaches()
    model = skbci.ResidualSACCorrector(random_state=0, max_updates=200).fit(y, y)
    assert model.fell_back_
    assert_array_equal(model.predict(y), y)
    decoded[..., 0] = y[..., 0]
    assert model.fit(decoded, y).corrected_axes_.tolist() == [False, True]
    assert_array_equal(model.predict(decoded)[..., 0], y[..., 0])


def test_without_a_clock_the_gain_holds_on_one_long_stream():
    (decoded, y), (new, y_new) = cases.decoded_reaches(96), cases.decoded_reaches(seed=1)
    model = skbci.ResidualSACCorrector(use_time=False, max_updates=400, random_state=0).fit(
        decoded, y
    )
    joined = model.predict(new.reshape(1, -1, 2)).reshape(new.shape)
    plain, by_trial, streamed = (
        trajectory_rmse(y_new, output) for output in (new, model.predict(new), joined)
    )
    assert plain - streamed > 0.8 * (plain - by_trial) > 0.05


def test_without_a_clock_padding_does_not_mark_the_next_trials_start():
    rng = np.random.default_rng(0)
    decoded, y = (
        0.1 * rng.standard_normal((60, 30, 1)),
        np.tile(np.exp(-np.arange(30) / 3)[:, None], (60, 1, 1)),
    )
    decoded[:, 20:], y[:, 20:] = 0.4, np.nan
    model = cases.corrector(use_time=False, max_updates=200).fit(decoded, y)
    assert abs(model.validation_["corrected"]["r"].item()) < 0.2
    assert cases.corrector().fit(decoded, y).validation_["corrected"]["r"].item() > 0.7
