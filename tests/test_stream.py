import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skbci
from skbci.imagery import PUBLISHED_RECIPE
from . import cases
from .cases import CASES, streamed

chunk_sizes = st.lists(st.integers(0, 40), max_size=25)


@pytest.mark.parametrize("name", CASES)
@given(sizes=chunk_sizes, trial=st.integers(0, 23))
def test_any_chunking_gives_the_offline_output(name, sizes, trial):
    case, model = CASES[name], cases.fitted(name)
    X = case.make(seed=1)[0][trial : trial + 1]
    live, stream = streamed(model, X[0], sizes)
    offline = case.run(model, X)[0]
    if case.method == "predict_proba":
        assert stream.decision == model.predict(X)[0]
        live = live[-1]
    assert_allclose(live, offline, atol=2e-4 * np.abs(offline).max())


@pytest.mark.parametrize("name", ["bandpass", "ersp", "ridge", "trajectory"])
@given(cut=st.integers(55, 145), gain=st.sampled_from([0.0, -3.0, 1e6]))
def test_later_samples_never_change_earlier_steps(name, cut, gain):
    case, model = CASES[name], cases.fitted(name)
    X = case.make(seed=1)[0][:3]
    changed = X.copy()
    changed[..., cut:] *= gain
    before, after = case.run(model, X), case.run(model, changed)
    n_steps = (cut - 51) // 4 + 1
    earlier = {"bandpass": np.s_[..., :cut], "ersp": np.s_[..., : cases.CONTEXT + n_steps]}
    kept = earlier.get(name, np.s_[:, :n_steps])
    assert_array_equal(after[kept], before[kept])
    assert not np.array_equal(after, before)


@given(cut=st.integers(50, 195), gain=st.sampled_from([0.0, -3.0, 1e6]))
def test_later_samples_never_change_earlier_windows_or_actions(cut, gain):
    X = cases.imagery(seed=1)[0]
    changed = X.copy()
    changed[..., cut:] *= gain
    before, after = (cases.fitted("selector").decide(trials) for trials in (X, changed))
    earlier = before.window_time * cases.SFREQ <= cut
    assert_array_equal(after.window_proba[:, earlier], before.window_proba[:, earlier])
    assert_array_equal(after.actions[:, earlier], before.actions[:, earlier])


@pytest.mark.parametrize("options", [{}, dict(PUBLISHED_RECIPE, n_steps=(100, 100), stride=0.073)])
def test_probabilities_stop_at_the_decision_and_reset_starts_afresh(options):
    X, y = cases.imagery()
    model = cases.selector(**options).fit(X, y)
    decision, stream = model.decide(X[:4]), skbci.Stream(model)
    for trial, time, proba, actions in zip(
        X, decision.time, decision.proba, decision.actions, strict=False
    ):
        stream.reset()
        rows, n_samples = [], 0
        while stream.decision is None:
            rows.extend(stream.push(trial[:, n_samples : n_samples + 1]))
            n_samples += 1
        assert n_samples == round(time * cases.SFREQ)
        assert len(rows) == (actions >= 0).sum()
        assert_allclose(rows[-1], proba, atol=1e-4)
        assert stream.push(trial).shape == (0, 2)


@pytest.mark.parametrize("name", ["selector", "trajectory"])
def test_a_bad_chunk_raises_and_changes_nothing(name):
    model, trial = cases.fitted(name), CASES[name].make()[0][0]
    stream = skbci.Stream(model)
    outputs = [stream.push(trial[:, :10])]
    bad = [
        (np.full((4, 3), np.nan), "NaN"),
        (trial[:3], "3 channels"),
        (trial[0], "must be"),
        (1e6 * trial, "unit"),
    ]
    for chunk, message in bad:
        with pytest.raises(ValueError, match=message):
            stream.push(chunk)
    reused = trial[:, 10:45].copy()
    outputs.append(stream.push(reused))
    reused[:] = 0
    outputs.append(stream.push(trial[:, 45:]))
    assert_allclose(np.concatenate(outputs), streamed(model, trial, [])[0], atol=1e-4)


def test_a_corrector_streams_alone_and_frozen_steps_are_unwrapped():
    decoded, y = cases.decoded_reaches()
    model = cases.corrector().fit(decoded, y)
    live, _ = streamed(FrozenEstimator(model), decoded[0].T, [3, 0, 1])
    assert_allclose(live, model.predict(decoded[:1])[0], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "make", "message"),
    [
        (
            make_pipeline(cases.selector(), cases.sliding()),
            cases.imagery,
            "'tsewindowselector'.*whole trial",
        ),
        (
            make_pipeline(FunctionTransformer(), cases.sliding()),
            cases.imagery,
            "'functiontransformer'",
        ),
        (cases.ersp(causal=False), cases.reaching, "ERSPTransformer.*causal=True"),
    ],
)
def test_a_step_that_cannot_run_causally_is_refused_by_name(model, make, message):
    with pytest.raises(ValueError, match=message):
        skbci.Stream(model.fit(*make()))


def test_a_corrector_that_fell_back_streams_its_input():
    _, y = cases.decoded_reaches()
    live, stream = streamed(cases.corrector(fallback=True, max_updates=0).fit(y, y), y[0].T, [0, 3])
    assert_array_equal(live, y[0])
    assert (stream.decision, stream.finished, stream.dropped_channels) == (None, False, [])
