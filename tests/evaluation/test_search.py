import sys
import threading
from functools import partial

import optuna
import pytest

from skbci.evaluation import _search, search_corrector
from .. import cases

DECODED, Y = cases.decoded_reaches(24, n_steps=8)


def test_a_stored_study_resumes_prunes_and_refuses_other_data(tmp_path):
    options = {"corrector": cases.corrector(), "cv": 2, "storage": f"sqlite:///{tmp_path}/study.db"}
    _, first = search_corrector(DECODED, Y, n_candidates=3, **options)
    early = [trial.value for trial in first.trials]
    best, study = search_corrector(DECODED, Y, n_candidates=10, **options)
    assert [trial.value for trial in study.trials[:3]] == early
    assert len({str(trial.params) for trial in study.trials}) == 10
    assert optuna.trial.TrialState.PRUNED in [trial.state for trial in study.trials]
    assert study.trials[0].params == {}
    assert best.get_params().items() >= study.best_trial.user_attrs["parameters"].items()
    assert best.score(DECODED, Y) > 0.4
    with pytest.raises(ValueError, match="other data"):
        search_corrector(2 * DECODED, Y, **options)


def test_a_stored_study_knows_its_space_by_its_code_and_its_folds(tmp_path):
    def space_up_to(most):
        return lambda trial, n_axes: {"history": trial.suggest_int("history", 0, most)}

    storage = f"sqlite:///{tmp_path}/study.db"
    options = {"corrector": cases.corrector(), "cv": 2, "storage": storage, "n_candidates": 2}
    search = partial(search_corrector, DECODED, Y, **options)
    search(space=space_up_to(2))
    assert len(search(space=space_up_to(2))[1].trials) == 2
    for changed in (
        {"space": space_up_to(3)},
        {"space": lambda trial, n_axes: {"history": 1}},
        {"space": space_up_to(2), "random_state": 1},
    ):
        with pytest.raises(ValueError, match="Choose another study_name"):
            search(**changed)
    with pytest.raises(TypeError, match="generator.*storage=None"):
        search(space=space_up_to(n for n in (2,)))


def test_an_interrupted_first_candidate_is_tried_again():
    class Interrupted(type(cases.corrector())):
        fits = threading.local()

        def fit(self, X, y):
            if not vars(self.fits):
                self.fits.begun = True
                raise KeyboardInterrupt
            return super().fit(X, y)

    corrector, storage = (
        Interrupted(**cases.corrector().get_params()),
        optuna.storages.InMemoryStorage(),
    )
    options = {"corrector": corrector, "cv": 2, "storage": storage, "n_candidates": 1}
    with pytest.raises(KeyboardInterrupt):
        search_corrector(DECODED, Y, **options)
    assert search_corrector(DECODED, Y, **options)[1].best_params == {}


def test_the_papers_space_reaches_every_parameter_of_table_3():
    trial = optuna.create_study().ask()
    parameters = _search._paper_space(trial, 3)
    assert len(trial.params) == 11
    assert cases.corrector().set_params(**parameters)._checked().discount >= 0.9


def test_a_missing_optuna_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, _search.__name__)
    with pytest.raises(ImportError, match="pip install optuna"):
        __import__(_search.__name__)
