import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbci import datasets
from .. import cases


def test_imagery_desynchronises_the_opposite_side_from_its_onset():
    data = datasets.make_motor_imagery(
        200, n_channels=3, sfreq=100, onset=2, desynchronisation=0.9, random_state=0
    )
    change = data.X[..., 250:].var(axis=2) / data.X[..., :150].var(axis=2)
    left, right = (
        np.median(change[data.y == hand, :2], axis=0) for hand in ("left_hand", "right_hand")
    )
    assert left[0] < right[0] < 0.95  # C4
    assert right[1] < left[1] < 0.95  # C3


def test_imagery_is_seeded_and_labelled():
    options = {"n_classes": 4, "n_subjects": 2, "n_days": 3, "onset_jitter": 1, "sfreq": 100}
    data = datasets.make_motor_imagery(8, random_state=1, **options)
    assert_array_equal(
        data.X, datasets.make_motor_imagery(8, random_state=1, return_X_y=True, **options)[0]
    )
    assert data.X.shape == (48, 22, 400)
    assert len(set(zip(data.subject, data.day, data.y, strict=True))) == 24
    assert 0.5 <= data.onset.min() < data.onset.max() <= 1.5


def test_reaches_follow_the_protocol_and_end_at_their_targets():
    data = datasets.make_reaching(8, random_state=0)
    assert (data.X.shape, data.y.shape) == ((40, 17, 875), (40, 120, 3))
    assert_array_equal(np.unique(data.day), [1, 2, 3, 4, 5])
    assert len(np.unique(np.sign(data.target), axis=0)) == 4
    assert_allclose(data.y.sum(axis=1) * data.step, data.target, atol=1e-3)


@pytest.fixture
def raw():
    times = np.arange(2000) / 100
    data = np.vstack([1e-5 * np.random.default_rng(0).standard_normal((3, 2000)), times**2, -times])
    info = mne.create_info(["C3", "C4", "bad", "x", "y"], 100, ["eeg"] * 4 + ["misc"])
    info["bads"] = ["bad"]
    return mne.io.RawArray(data, info, first_samp=500)


EVENTS = np.array([[510, 0, 1], [800, 0, 1], [1500, 0, 2]])
CUT = {"tmin": -0.5, "tmax": 1.0, "step": 0.04}
STEP_TIMES = np.array([[3.0], [10.0]]) + 0.04 * np.arange(25)


def test_positions_in_channels_become_velocities_and_stay_out_of_the_eeg(raw):
    data = datasets.cut_reaches(raw, EVENTS, channels=["x", "y"], **CUT)
    assert data.ch_names == ["C3", "C4"]
    assert_array_equal(data.X[0], raw.get_data([0, 1], 250, 400))
    assert_allclose(data.y, np.dstack([2 * STEP_TIMES, np.full((2, 25), -1)]), atol=1e-9)
    assert cases.ersp().fit(data.X, data.y).step_ == 0.04
    as_given = datasets.cut_reaches(raw, EVENTS, channels=["y"], kind="velocity", **CUT)
    assert_allclose(as_given.y[..., 0], -STEP_TIMES)


def test_a_trackers_uneven_clock_and_dropped_frames(raw):
    times = np.cumsum(np.random.default_rng(0).uniform(0.012, 0.02, 1200))
    times = times[(times < 10.3) | (times > 10.5)]
    y = datasets.cut_reaches(raw, EVENTS, tracker=(times, times**2), **CUT).y[..., 0]
    assert np.isnan(y[1, 8:13]).all()
    assert np.isnan(y).sum() < 9
    assert_allclose(y[~np.isnan(y)], 2 * STEP_TIMES[~np.isnan(y)], atol=1e-6)
    with pytest.raises(ValueError, match="covers none"):
        datasets.cut_reaches(raw, EVENTS, tracker=(times + 1e9, times), **CUT)


def test_assistance_blend():
    blended = datasets.blend_assistance([[0, 0], [4, 4]], [[1, np.nan], [0, 8]], [0.5, 0.25])
    assert_array_equal(blended, [[0.5, 0], [3, 5]])
    with pytest.raises(ValueError, match="from 0 to 1"):
        datasets.blend_assistance([[0.0]], [[1.0]], 50)
    with pytest.raises(ValueError, match="one trajectory"):
        datasets.blend_assistance(np.ones((100, 2)), np.ones((100, 2)), np.linspace(0, 1, 100))
