"""Both agents against stable-baselines3, on the same observations and rewards.

Our time is a whole fit of the agent, with its warm start and the corrector's validation. The
peer's clock stops while it is scored, and it runs until it does as well or its budget is spent.
"""

import time

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import DummyVecEnv

import skbci
from skbci._core.progress import SILENT
from skbci.datasets import make_motor_imagery, make_reaching
from skbci.imagery.decision import phases
from skbci.imagery.decision.agent import learn_decider
from skbci.imagery.decision.deciders import ALL_WINDOWS
from skbci.imagery.decision.task import Task
from skbci.kinematics.correction.environment import Sensed, Senses, World
from skbci.metrics import trajectory_rmse
from .timing import Race, timed


def _until(good_enough, model, steps, budget):
    """Seconds of learning until ``good_enough()``, whether it was stopped, and its best score."""
    spent, best = 0.0, None
    while spent < budget:
        start = time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        spent += time.perf_counter() - start
        shortfall, score = good_enough()
        best = min(best or (shortfall, score), (shortfall, score))
        if shortfall <= 0:
            return spent, False, score
    return spent, True, best[1]


class WindowEnv(gymnasium.Env):
    """One trial an episode. The observation holds this window and the five before it."""

    def __init__(self, observations, proba, beliefs, window_cost):
        padded = np.pad(observations, ((0, 0), (5, 0), (0, 0)))
        self.seen = np.concatenate([padded[:, k : k + proba.shape[1]] for k in range(6)], axis=2)
        self.proba, self.beliefs, self.window_cost = proba, beliefs, window_cost
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.seen.shape[2] + 4,))
        self.action_space = gymnasium.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.trial = self.np_random.integers(len(self.proba))
        self.window, self.phase, self.kept = 0, phases.WAITING, np.zeros(2)
        return self._observe(), {}

    def action_masks(self):
        return np.array(phases.LEGAL[self.phase])

    def step(self, action):
        proba = self.proba[self.trial]
        self.kept = self.kept + (action > 0) * proba[self.window]
        self.phase = phases.NEXT_PHASE[self.phase][action]
        done = self.phase == phases.DONE or self.window == len(proba) - 1
        reward = -self.window_cost
        if done:
            decided = self.kept if self.kept.any() else proba[: self.window + 1].sum(axis=0)
            reward += self._right(decided) - self._right(proba.sum(axis=0))
        self.window += not done
        return self._observe(), reward, done, False, {}

    def _right(self, sums):
        return self.beliefs[self.trial, sums.argmax()]

    def _observe(self):
        now = self.proba[self.trial, self.window]
        lead = (self.kept + now) @ [1, -1]
        own = abs(lead), np.sign(lead) * (now @ [1, -1]), self.phase == 0, self.phase == 2
        return np.append(self.seen[self.trial, self.window], own).astype(np.float32)


def window_policy():
    yield _window_policy(288, duration=4)
    yield _window_policy(120, duration=3)


def _window_policy(n_trials, duration):
    X, y = make_motor_imagery(
        2 * n_trials, sfreq=128, duration=duration, return_X_y=True, random_state=1
    )
    stage = skbci.SlidingWindowClassifier(sfreq=128, random_state=0).fit(X[n_trials:], y[n_trials:])
    outputs = stage.stage_.outputs(X[:n_trials], torch.device("cpu"))
    codes = torch.from_numpy(np.searchsorted(stage.classes_, y[:n_trials]))
    settings = skbci.TSEWindowSelector()._checked()
    settings._settle(quick_first_stage=False)
    ours, learned = timed(
        lambda: learn_decider(outputs, codes, settings, settings.stride, 0, SILENT), 2
    )
    task = Task(outputs, codes, "evidence", (1, 1, 1), True, settings.time_cost * settings.stride)
    # The peer learns from the same imagined trials as our agent, and both are scored on them.
    task = task.imagined(0)
    outputs, proba = task._outputs, task.proba

    def mean_return(actions):
        return task.decision_reward(slice(None), actions).sum(1).mean().item()

    start, reached = (mean_return(own.act(outputs)) for own in (ALL_WINDOWS, learned.decider))
    env = WindowEnv(
        task.observations.numpy(), proba.numpy(), task.beliefs.numpy(), task.window_cost
    )
    peer = MaskablePPO("MlpPolicy", env, gamma=1.0, seed=0, device="cpu")

    def choose(window, own, legal):
        seen = np.hstack([env.seen[:, window], own.numpy()])
        return torch.from_numpy(
            peer.predict(seen, action_masks=legal.numpy(), deterministic=True)[0]
        )

    def good_enough():
        score = mean_return(task.walk().advance(proba, choose).actions)
        return reached - 0.1 * (reached - start) - score, score

    theirs, capped, score = _until(good_enough, peer, 2048, budget=100 * ours)
    check = f"return {reached:.3f} / {score:.3f}, from {start:.3f}"
    size = f"{n_trials} x {proba.shape[1]} windows"
    return Race(
        "One window policy", "`MaskablePPO`", size, ours, theirs, 20, check, reached > start, capped
    )


class ResidualEnv(gymnasium.Env):
    """One trial an episode, in standard deviations of each axis."""

    def __init__(self, sensed, decoded, targets, scale):
        self.sensed, self.decoded, self.targets, self.scale = sensed, decoded, targets, scale
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (sensed.shape[2] + 3,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.integers(len(self.decoded)), 0
        return np.append(self.sensed[self.at], self.decoded[self.at]).astype(np.float32), {}

    def step(self, action):
        corrected = self.decoded[self.at] + self.scale * action
        reward = -float(np.linalg.norm(corrected - self.targets[self.at]))
        done = self.at[1] == self.decoded.shape[1] - 1
        self.at = self.at[0], self.at[1] + (not done)
        return (
            np.append(self.sensed[self.at], corrected).astype(np.float32),
            reward,
            done,
            False,
            {},
        )


def _sensed(senses, decoded):
    """What our agent sees, but for its own linear start."""
    sensed = Sensed(*map(torch.from_numpy, senses.watch(decoded)[0]))
    nothing = torch.empty(*decoded.shape[:2], 0)
    return World.of(sensed, nothing, nothing).sensed.numpy()


def corrector():
    yield from _corrector(128, tracker_rate=60)
    yield from _corrector(64, tracker_rate=20)


def _corrector(n_trials, tracker_rate):
    data = make_reaching(n_trials, n_days=2, tracker_rate=tracker_rate, random_state=1)
    decoder = skbci.RidgeVelocityRegressor(sfreq=data.sfreq, tmin=data.tmin, random_state=0)
    y, y_test = np.split(data.y, 2)
    decoded, new = decoder.fit_transform(data.X[:n_trials], y), decoder.predict(data.X[n_trials:])
    model = skbci.ResidualSACCorrector(random_state=0)
    ours, _ = timed(lambda: model.fit(decoded, y), 2)
    senses = Senses.learn(decoded, y, model.history, use_time=True)
    wanted = senses.standard(y_test)
    error = trajectory_rmse(wanted, senses.standard(model.predict(new)))
    # Half the range suits the peer better than our default, the whole of it.
    scale = 0.5 * np.ptp(senses.standard(y), axis=(0, 1))
    sensed, base = _sensed(senses, new), senses.standard(new)

    def env():
        return ResidualEnv(
            _sensed(senses, decoded), senses.standard(decoded), senses.standard(y), scale
        )

    def race(name, peer, target):
        def good_enough():
            corrected = [base[:, 0]]
            for step in range(base.shape[1]):
                seen = np.hstack([sensed[:, step], corrected[-1]]).astype(np.float32)
                corrected.append(base[:, step] + scale * peer.predict(seen, deterministic=True)[0])
            score = trajectory_rmse(wanted, np.stack(corrected[1:], axis=1))
            return score - 1.05 * error, score

        theirs, capped, score = _until(
            good_enough, peer, 100 * peer.n_envs, 1.1 * max(target, 15) * ours
        )
        size, check = f"{n_trials} x {y.shape[1]} steps", f"test RMSE {error:.3f} / {score:.3f} SD"
        return Race(
            "SAC corrector", name, size, ours, theirs, target, check, error < 1.05 * score, capped
        )

    yield race("stable-baselines3 as shipped", SAC("MlpPolicy", env(), seed=0, device="cpu"), 100)
    tuning = {"gamma": 0.5, "learning_rate": 3e-3, "policy_kwargs": {"net_arch": [64, 64]}}
    tuned = SAC("MlpPolicy", DummyVecEnv([env] * 16), seed=0, device="cpu", **tuning)
    yield race("stable-baselines3 tuned", tuned, 6)
