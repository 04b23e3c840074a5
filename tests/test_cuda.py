import pickle

import pytest
import torch
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.frozen import FrozenEstimator

from skbci.backbones import BACKBONES
from skbci.imagery import PUBLISHED_RECIPE, base
from . import cases
from .imagery.test_window_classifiers import Power

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CASES = {name: cases.CASES[name] for name in ("selector", "neural", "ersp", "trajectory")}
CASES["rule"] = CASES["selector"]._replace(model=cases.selector(n_steps=0))
CASES |= {
    name: cases.Case(
        cases.selector(cases.network(backbone), window=1.0, **options),
        cases.imagery,
        "predict_proba",
    )
    for name, backbone, options in [
        *((name, name, {}) for name in BACKBONES),
        ("own_module", Power(), {}),
        (
            "published",
            "eegnet",
            {**PUBLISHED_RECIPE, "n_steps": (99, 99), "history_encoder": "lstm"},
        ),
    ]
}


def on(device, model):
    return model.set_params(
        **{name: device for name in model.get_params() if name.endswith("device")}
    )


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_a_model_fitted_on_a_gpu_predicts_alike_on_a_cpu(name, monkeypatch):
    case = CASES[name]
    X, y = case.make()
    torch.cuda.reset_peak_memory_stats()
    before, state = torch.cuda.memory_allocated(), torch.cuda.get_rng_state()
    model = on("cuda", clone(case.model)).fit(X, y)
    assert torch.cuda.max_memory_allocated() > before
    assert torch.equal(torch.cuda.get_rng_state(), state)
    expected = case.run(model, X)
    live, _ = cases.streamed(model, X[0], [70, 3])
    assert_allclose(live[-1] if case.method == "predict_proba" else live, expected[0], atol=5e-3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert_allclose(case.run(pickle.loads(pickle.dumps(model)), X), expected, atol=5e-3)


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_one_result_on_a_gpu(name):
    case = CASES[name]
    X, y = case.make()
    first, second = (case.run(on("cuda", clone(case.model)).fit(X, y), X) for _ in range(2))
    assert_allclose(first, second, atol=5e-3)


@needs_gpu
def test_a_prior_and_adaptation_give_on_a_gpu_what_they_give_on_a_cpu():
    (X, y), later = cases.imagery(60, strength=0.6), cases.imagery(seed=1, strength=0.6)[0]

    def window_proba(device):
        model = cases.selector(n_steps=0, device=device)
        prior = FrozenEstimator(clone(model).fit(X[:40], y[:40], subjects=[0] * 20 + [1] * 20))
        model.set_params(prior=prior).fit(X[40:50], y[40:50])
        return model.adapt(X[50:], y[50:]).decide(later).window_proba

    assert_allclose(window_proba("cuda"), window_proba("cpu"), atol=5e-3)


def test_asking_for_a_missing_gpu_names_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="device='cpu'"):
        cases.network(device="cuda").fit(*cases.imagery())


def test_a_nested_networks_device_is_the_one_used(monkeypatch):
    devices = []

    def stop(*args):
        devices.append(args[-1])
        raise KeyboardInterrupt

    model, data = cases.selector(cases.network(device="cuda:1")), cases.imagery()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(base, "TrainingSet", stop)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data)
    assert devices == [model._device()] == [torch.device("cuda:1")]
    with pytest.raises(ValueError, match="Set only one"):
        model.set_params(device="cuda:0").fit(*data)


@pytest.mark.parametrize("name", ["selector", "neural", "ersp", "trajectory"])
def test_a_device_without_double_precision_is_refused(name):
    case = CASES[name]
    X, y = case.make()
    with pytest.raises(ValueError, match="must be 'cpu', 'cuda' or 'cuda:N'; got 'mps'"):
        on("mps", clone(case.model)).fit(X, y)
    with pytest.raises(ValueError, match="got 'mps'"):
        case.run(on("mps", pickle.loads(pickle.dumps(cases.fitted(name)))), X)
