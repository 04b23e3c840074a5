import math
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skbci._core import arrays
from skbci._core.signal.framer import Framer, holding_back, throughout
from skbci._core.signal.stages import advance, offline, stateless

hops = st.fractions(1, 9, max_denominator=12)


@settings(max_examples=100)
@given(
    hop=hops, length=st.integers(1, 12), lead=st.integers(0, 6), sizes=st.lists(st.integers(1, 25))
)
def test_each_frame_comes_once_with_its_lead_as_its_last_sample_does(hop, length, lead, sizes):
    framer, states, n_seen, found = Framer(float(hop), length, 0.5, lead), [None], 0, []
    for size in sizes:
        frames = advance([framer.frame], np.arange(n_seen, n_seen + size)[None], states)
        n_seen += size
        for start in frames.starts if frames else ():
            found.append(frames.buffer[0, max(0, start - lead) : start + length].tolist())
        starts = [math.floor(k * hop + Fraction(1, 2)) for k in range(n_seen + 1)]
        ready = [start for start in starts if start + length <= n_seen]
        assert found == [list(range(max(0, start - lead), start + length)) for start in ready]
        held = states[0][0]
        assert held is None or held.shape[1] < lead + length


def test_a_run_may_last_for_years():
    framer, n_frames = Framer(12.8, 128, 0.5), 10**9
    assert framer.starts(n_frames + 2, n_frames).tolist() == [12_800_000_000, 12_800_000_013]
    assert framer.count(12_800_000_128) == n_frames + 1 == framer.count(12_800_000_127) + 1


def test_context_comes_with_frame_0_which_waits_for_its_exact_time():
    framer, states = Framer(2.5, first=4.5, context=3, delay=1), [None]
    assert advance([framer.frame], np.ones((1, 5)), states) is None
    assert advance([framer.frame], np.ones((1, 1)), states).starts.tolist() == [-3, -1, 2, 4]


def test_samples_are_held_back_once():
    stages, states = [holding_back(3)], [None]
    chunks = [advance(stages, np.array([own]), states) for own in ([0, 1], [2, 3], [4])]
    assert [None if own is None else own[0].tolist() for own in chunks] == [None, [0, 1, 2, 3], [4]]


def test_a_flag_must_hold_on_every_sample_of_a_frame():
    flags = np.array([[1, 1, 1, 0, 1, 1]], bool)
    assert throughout(flags, np.arange(-1, 6), 3)[0].tolist() == [1, 1, 0, 0, 0, 1, 1]


def test_offline_gives_each_block_of_the_chosen_trials_a_fresh_state(monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_VALUES", 8)
    X, chosen, states = np.arange(28.0).reshape(7, 4), np.array([5, 0, 6, 2, 3]), []

    def spy(chunk, state):
        states.append(state)
        return chunk, "used"

    assert_array_equal(offline([spy, stateless(np.negative)], X, 1, chosen), -X[chosen])
    assert states == [None] * 3
