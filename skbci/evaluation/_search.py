"""Search the corrector's parameters with Optuna, on a decoder's out-of-fold outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from skbci._core.folds import cross_fit, cv_rule, trial_folds
from skbci._core.modules import draw_seed, seeded
from skbci._core.rules import count, one_of
from skbci._core.validation.handovers import read_decoded
from skbci._core.validation.targets import read_groups, read_training_targets
from skbci.kinematics import ResidualSACCorrector
from skbci.metrics import trajectory_correlation
from ._fingerprint import Fingerprinter
from ._inputs import fit_checked

try:
    import optuna
except ImportError as error:
    raise ImportError("search_corrector needs Optuna. Install it: pip install optuna") from error

Space = Callable[[optuna.Trial, int], dict[str, Any]]


def search_corrector(
    decoded: Any,
    y: Any,
    *,
    subjects: Any = None,
    corrector: ResidualSACCorrector | None = None,
    space: str | Space = "compact",
    n_candidates: int = 200,
    cv: Any = 5,
    storage: Any = None,
    study_name: str = "skbci-corrector",
    random_state: Any = 0,
    verbose: bool = False,
) -> tuple[ResidualSACCorrector, optuna.Study]:
    """Maximise the corrector's cross-validated r, without refitting the decoder.

    Each candidate trains to its plateau on one fold after another, and is pruned once its mean
    falls below the median of earlier ones. The first candidate is ``corrector`` as it stands.

    Parameters
    ----------
    decoded : array of shape (n_trials, n_steps, n_axes)
        Out-of-fold trajectories, as from a decoder's ``fit_transform`` or ``out_of_fold_``.
    y : array-like of shape (n_trials, n_steps, n_axes)
        Their targets. Keep the test trials out of the search.
    subjects : array-like of shape (n_trials,), optional
        Who each trial came from, so that all folds split by person.
    corrector : ResidualSACCorrector, optional
        Holds the parameters that are not searched.
    space : {"compact", "paper"} or callable
        "paper" is its Table 3. A callable ``(trial, n_axes)`` returns parameters.
    n_candidates : int
        The search stops once the study holds this many, counting earlier runs and other
        processes.
    cv : int or splitter
        Validation folds.
    storage : str or optuna storage, optional
        Such as ``"sqlite:///search.db"``. A call with the same storage and name resumes the
        study, and several processes may share it. It is refused once the data, the folds, the
        corrector or the code of ``space`` has changed.
    study_name : str
        The study's name in that storage.
    random_state : int
        Seeds the folds, the agents and the sampler.
    verbose : bool
        Show progress.

    Returns
    -------
    best : ResidualSACCorrector
        The best candidate, fitted on all trials.
    study : optuna.Study
        Each trial's parameters are in ``user_attrs["parameters"]``.
    """
    decoded = read_decoded(decoded)
    targets = read_training_targets(y, len(decoded))
    read_decoded(decoded[:1], targets.shape[1:])
    suggest = space if callable(space) else _SPACES[one_of(*_SPACES)("space", space)]
    seed, n_candidates = draw_seed(random_state), count(1)("n_candidates", n_candidates)
    base = seeded(ResidualSACCorrector() if corrector is None else corrector, seed)
    groups = read_groups(subjects, len(decoded))
    folds = trial_folds(len(decoded), cv_rule(2, 10**9)("cv", cv), seed, groups)

    def objective(trial: optuna.Trial) -> float:
        # Seeded by trial, so that a resumed study or a second process repeats no candidate.
        trial.study.sampler = optuna.samplers.TPESampler(seed=(seed + trial.number) % 2**32)
        # An interrupted first candidate is tried again, or the best could be worse than it.
        n_failed = len(trial.study.get_trials(False, [optuna.trial.TrialState.FAIL]))
        parameters = suggest(trial, targets.shape[2]) if trial.number > n_failed else {}
        trial.set_user_attr("parameters", parameters)
        scores: list[float] = []

        def correct(seen: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            if scores and trial.should_prune():
                raise optuna.TrialPruned
            candidate = clone(base).set_params(**parameters)
            people = None if groups is None else groups[seen]
            fitted = fit_checked(candidate, decoded[seen], targets[seen], people)
            corrected = fitted.predict(decoded[held_out])
            scores.append(trajectory_correlation(targets[held_out], corrected))
            trial.report(float(np.mean(scores)), len(scores) - 1)
            return corrected

        cross_fit(correct, folds)
        return float(np.mean(scores))

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        study = _open_study(storage, study_name, (decoded, targets, groups, folds, suggest, base))
        finished = optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED
        with tqdm(total=n_candidates, desc="candidates", disable=not verbose) as bar:
            while (n_done := len(study.get_trials(False, finished))) < n_candidates:
                bar.update(n_done - bar.n)
                study.optimize(objective, n_trials=1)
            bar.update(n_candidates - bar.n)
    finally:
        optuna.logging.set_verbosity(verbosity)
    best = clone(base).set_params(**study.best_trial.user_attrs["parameters"])
    return fit_checked(best, decoded, y, subjects), study


def _open_study(storage: Any, name: str, problem: Any) -> optuna.Study:
    study = optuna.create_study(
        storage=storage,
        study_name=name,
        direction="maximize",
        load_if_exists=True,
        pruner=_BelowMedian(),
    )
    if storage is None:
        return study
    try:
        # Machines that share a study may have different builds of PyTorch.
        digest = Fingerprinter(libraries=False)(problem)
    except TypeError as error:
        raise TypeError(
            f"A stored study could not tell when the space or corrector changes: {error}. Pass "
            "plain values and functions, or storage=None."
        ) from error
    if study.user_attrs.get("problem", digest) != digest:
        raise ValueError(
            f"The stored study {name!r} was run on other data, settings or code (of the space or "
            "of the corrector), so its scores do not compare. Choose another study_name."
        )
    study.set_user_attr("problem", digest)
    return study


class _BelowMedian(optuna.pruners.BasePruner):
    """Compares the running mean fold by fold.

    Optuna's median pruner takes a trial's best value so far, which an easy first fold would set.
    """

    def prune(self, study: optuna.Study, trial: optuna.trial.FrozenTrial) -> bool:
        fold = max(trial.intermediate_values)
        complete = study.get_trials(False, [optuna.trial.TrialState.COMPLETE])
        others = [other.intermediate_values[fold] for other in complete]
        return len(others) >= 5 and trial.intermediate_values[fold] < float(np.median(others))


def _compact_space(trial: optuna.Trial, n_axes: int) -> dict[str, Any]:
    return {
        "history": trial.suggest_int("history", 0, 6),
        "action_scale": trial.suggest_float("action_scale", 0.2, 2.0, log=True),
        "actor_learning_rate": trial.suggest_float("actor_learning_rate", 1e-3, 1e-2, log=True),
        "hidden_size": trial.suggest_categorical("hidden_size", [16, 32, 48, 64]),
        "discount": trial.suggest_float("discount", 0.0, 0.9),
    }


def _paper_space(trial: optuna.Trial, n_axes: int) -> dict[str, Any]:
    return {
        "actor_learning_rate": trial.suggest_float("actor_learning_rate", 1e-5, 1e-3, log=True),
        "critic_learning_rate": trial.suggest_float("critic_learning_rate", 1e-5, 1e-3, log=True),
        "hidden_size": trial.suggest_categorical("hidden_size", [128, 256, 512]),
        "batch_size": trial.suggest_categorical("batch_size", [64, 128, 256]),
        "discount": trial.suggest_float("discount", 0.9, 0.999),
        "target_smoothing": trial.suggest_float("target_smoothing", 0.005, 0.05),
        "action_scale": [trial.suggest_float(f"action_scale_{k}", 0.1, 1.0) for k in range(n_axes)],
        "n_actor_layers": trial.suggest_int("n_actor_layers", 2, 4),
        "n_critic_layers": trial.suggest_int("n_critic_layers", 2, 4),
        # Its low rates and high discounts reach their plateau slowly.
        "max_updates": 50_000,
        "patience": 2_000,
    }


_SPACES = {"compact": _compact_space, "paper": _paper_space}
