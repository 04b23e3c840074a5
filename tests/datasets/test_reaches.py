"""cut_reaches on movement as trackers deliver it, against the known velocity."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly

from skbci.datasets import cut_reaches

DURATION = 20
ONSETS = np.arange(2.0, 18, 3)
STEP_TIMES = ONSETS[:, None] + 0.02 * np.arange(75)
HOME = np.array([0.3, -0.2])


def position(times, home=HOME, tremor=0.0):
    """Rest, a minimum-jerk reach from 0.3 to 1 s after each onset, rest, and the way back."""
    trial, since = np.divmod(times - ONSETS[0], 3)
    out, back = np.clip([(since - 0.3) / 0.7, (since - 1.9) / 0.8], 0, 1)
    way = sum(sign * u**3 * (10 - 15 * u + 6 * u**2) for sign, u in [(1, out), (-1, back)])
    shaking = tremor * np.sin(2 * np.pi * 9 * times) * np.sin(np.pi * out) ** 2
    target = 0.2 * np.stack([np.cos(2.4 * trial), np.sin(2.4 * trial + 0.5)], axis=-1)
    return home + way[..., None] * target + shaking[..., None]


def velocity(times, **options):
    return (position(times + 1e-5, **options) - position(times - 1e-5, **options)) / 2e-5


def frames(rate=60, *, jitter=0.0, noise=0.0, source=position, **options):
    rng = np.random.default_rng(0)
    times = np.arange(DURATION * rate) / rate
    times[1:] += jitter * rng.uniform(-0.5, 0.5, len(times) - 1) / rate
    return times, source(times, **options) + noise * rng.standard_normal((len(times), 2))


def held(times, values, sfreq=1000):
    return values[np.searchsorted(times, np.arange(DURATION * sfreq) / sfreq + 1e-9) - 1]


def recording(movement, sfreq=1000, kind="misc", first_samp=0):
    eeg = 1e-5 * np.random.default_rng(1).standard_normal((3, len(movement)))
    info = mne.create_info(["C3", "Cz", "C4", "x", "y"], sfreq, ["eeg"] * 3 + [kind] * 2)
    return mne.io.RawArray(np.vstack([eeg, movement.T]), info, first_samp=first_samp)


def cut(raw, onsets=ONSETS, **options):
    samples = np.round(np.asarray(onsets) * raw.info["sfreq"]).astype(int) + raw.first_samp
    events = np.c_[samples, np.zeros_like(samples), np.ones_like(samples)]
    source = {} if "tracker" in options else {"channels": ["x", "y"]}
    return cut_reaches(raw, events, tmin=-0.5, tmax=1.5, **{"step": 0.02} | source | options)


def by_channels(times, values, **options):
    return cut(recording(held(times, values)), **options).y


def by_tracker(times, values, first_samp=0, **options):
    raw = recording(np.zeros((100 * DURATION, 2)), 100, first_samp=first_samp)
    return cut(raw, tracker=(times, values), **options).y


def assert_true(y, tolerance, *, truth=None, missing=None):
    """``y`` is within a share of the true peak, and NaN at the ``missing`` steps and no others."""
    truth = velocity(STEP_TIMES) if truth is None else truth
    unknown = np.isnan(y).any(axis=2)
    if missing is None:
        assert not unknown.any()
    else:
        assert np.isnan(y[missing(STEP_TIMES, -0.03)]).all()
        assert not unknown[~missing(STEP_TIMES, 0.07)].any()
    assert np.nanmax(np.abs(y - truth)) < tolerance * np.abs(truth).max()


either_source = pytest.mark.parametrize("read", [by_channels, by_tracker])


@either_source
@pytest.mark.parametrize("home", [HOME, np.zeros(2)], ids=["away", "origin"])
@pytest.mark.parametrize(("rate", "tremor"), [(1000, 0), (1000, 0.005), (100, 0.005)])
def test_clean_movement_keeps_its_rest_and_its_tremor(read, home, rate, tremor):
    y = read(*frames(rate, home=home, tremor=tremor))
    assert_true(y, 0.01, truth=velocity(STEP_TIMES, tremor=tremor))


def test_a_still_hand_has_no_velocity():
    assert_allclose(
        by_tracker(*frames(source=lambda times: 0 * position(times) + HOME)), 0, atol=1e-9
    )
    still = frames(noise=5e-4, source=lambda times: 0 * position(times))
    assert np.abs(by_tracker(*still)).max() < 0.003


@pytest.mark.parametrize(
    ("rate", "sfreq", "jitter"), [(60, 1000, 0), (10, 500, 0), (30, 1000, 0.9), (60, 100, 0)]
)
def test_held_positions(rate, sfreq, jitter):
    assert_true(cut(recording(held(*frames(rate, jitter=jitter), sfreq), sfreq)).y, 0.03)


@pytest.mark.parametrize("rate", [10, 60])
def test_held_positions_under_an_amplifiers_noise_or_filter(rate):
    stairs = held(*frames(rate))
    noise = 5e-4 * np.random.default_rng(0).standard_normal(stairs.shape)
    assert_true(cut(recording(stairs + noise)).y, 0.07)
    assert_true(cut(recording(resample_poly(stairs, 1, 4, padtype="edge"), 250)).y, 0.07)


@either_source
@pytest.mark.parametrize(
    ("rate", "noise", "tolerance"), [(60, 5e-4, 0.04), (60, 3e-3, 0.1), (1000, 5e-4, 0.02)]
)
def test_noisy_positions_in_any_unit(read, rate, noise, tolerance):
    times, metres = frames(rate, noise=noise)
    assert_true(read(times, 1000 * metres) / 1000, tolerance)


@pytest.mark.parametrize("rate", [60, 1000])
def test_positions_rounded_to_pixels(rate):
    times, values = frames(rate)
    assert_true(by_channels(times, values.round(3)), 0.06)


def test_velocities_that_are_held_noisy_or_commanded_by_keys():
    assert_true(by_channels(*frames(source=velocity), kind="velocity"), 0.01)
    assert_true(by_tracker(*frames(source=velocity, noise=0.03), kind="velocity"), 0.1)
    keys = frames(100, source=lambda times: np.sign(velocity(times + 0.005)))
    y = by_tracker(*keys, kind="velocity")
    assert_true(y, 1e-9, truth=np.sign(velocity(STEP_TIMES + 0.005)))


def during(start, end):
    """Whether times lie in this span of every second trial, widened by a margin."""
    return lambda times, margin=0: (
        np.abs((times - 2) % 6 - (start + end) / 2) < ((end - start) / 2 + margin)
    )


@either_source
@pytest.mark.parametrize("noise", [0, 5e-4])
@pytest.mark.parametrize("sentinel", [0, -999, 3e38, np.nan, np.inf, "frozen"])
def test_a_lost_marker_is_missing(read, noise, sentinel):
    (times, values), lost = frames(noise=noise), during(0.55, 0.8)
    if sentinel == "frozen":
        values = values[np.maximum.accumulate(np.where(lost(times), 0, np.arange(len(times))))]
    else:
        values[lost(times)] = sentinel
    assert_true(read(times, values), 0.12, missing=lost)


def test_a_marker_lost_at_the_origin_under_noise_or_as_a_velocity():
    lost = during(0.1, 1.3)
    times, values = frames(noise=5e-4, home=np.zeros(2))
    assert_true(by_tracker(times, values * ~lost(times)[:, None]), 0.2, missing=lost)
    noise = values - position(times, home=np.zeros(2))
    assert_true(
        by_tracker(times, position(times) * ~lost(times)[:, None] + noise), 0.1, missing=lost
    )
    lost = during(0.55, 0.8)
    speeds = velocity(times) * ~lost(times)[:, None]
    assert_true(by_tracker(times, speeds, kind="velocity"), 0.02, missing=lost)


def test_single_lost_frames_are_bridged_and_the_rest_between_them_is_kept():
    times, values = frames()
    values[3::10] = 0
    assert_true(by_channels(times, values), 0.03)


def test_a_cursor_that_is_reset_between_trials_keeps_its_rest():
    times, values = frames()
    values[(times - 2) % 3 > 1.8] = HOME
    assert_true(by_tracker(times, values), 0.01)


def test_movement_that_cannot_give_a_velocity_is_refused():
    with pytest.raises(ValueError, match="changes only every 0.5 s"):
        by_channels(*frames(2, noise=1e-3))
    times, values = frames()
    with pytest.raises(ValueError, match="known in only 0%"):
        by_tracker(times, values * (times < 1)[:, None])


@pytest.mark.parametrize("mark", ["BAD boundary", "EDGE boundary", "boundary", "New Segment/"])
@pytest.mark.parametrize("shift", [0.002, 0.5])
def test_no_trial_and_no_velocity_spans_a_join(mark, shift):
    times, values = frames(100)
    joins = np.array([5.6, 8.6, 12.0])
    values += shift * np.searchsorted(joins, times + 1e-9)[:, None]
    raw = recording(values, 100, first_samp=700).set_annotations(mne.Annotations(joins, 0, mark))
    # The first two end and start on a join, in mid-reach; the third spans one.
    onsets = np.array([4.1, 9.1, 11.0])
    for source in {}, {"tracker": (times, values)}:
        data = cut(raw, onsets, step=0.01, **source)
        assert_array_equal(data.events[:, 0], [1110, 1610])
        assert_true(data.y, 0.01, truth=velocity(onsets[:2, None] + 0.01 * np.arange(150)))


def test_joined_runs_of_which_one_never_saw_the_marker():
    values = frames(100)[1]
    raw = mne.concatenate_raws([recording(part, 100) for part in (values, 0 * values)])
    y = cut(raw, np.r_[ONSETS, DURATION + ONSETS]).y
    assert_true(y[: len(ONSETS)], 0.01)
    assert np.isnan(y[len(ONSETS) :]).all()


@pytest.mark.parametrize(
    ("scale", "offset", "cause"),
    [
        (1e3, 0, "milliseconds"),
        (1e6, 0, "milliseconds"),
        (100, 0, "samples"),
        (1 / 60, 0, "covers none"),
        (1, 1.7e9, "covers none"),
        (1, 1.5, "earlier moment"),
    ],
)
def test_times_in_another_unit_or_clock_are_refused(scale, offset, cause):
    times, values = frames()
    with pytest.raises(ValueError, match=f"{cause}.*seconds from the first sample"):
        by_tracker(scale * times + offset, values)


def test_a_tracker_may_outlast_the_recording_unless_a_crop_explains_it():
    times = np.arange(-60, 60 * (DURATION + 5)) / 60
    assert_true(by_tracker(times, position(times), first_samp=300), 0.01)
    assert_true(by_tracker(times[60:], position(times[60:])), 0.01)
    with pytest.raises(ValueError, match="raw.first_time is 3"):
        by_tracker(times[60:], position(times[60:] - 3), first_samp=300)


@pytest.mark.parametrize("kind", ["misc", "eeg"])
def test_projectors_reach_the_eeg_and_leave_the_movement_out(kind):
    raw = recording(frames(100)[1], 100, kind)
    plain = cut(raw).X
    data = cut(raw.set_eeg_reference(projection=True))
    assert_allclose(data.X, plain - plain.mean(axis=1, keepdims=True), atol=1e-15)
    assert_true(data.y, 0.01)


@pytest.mark.parametrize(
    "process",
    [
        lambda raw: raw.filter(1, None),
        lambda raw: raw.set_eeg_reference(),
        lambda raw: raw.set_eeg_reference(projection=True).apply_proj(),
    ],
)
def test_movement_that_was_processed_as_eeg_is_refused(process):
    values = frames(100)[1]
    assert_true(cut(process(recording(values, 100))).y, 0.01)
    with pytest.raises(ValueError, match="have the type of EEG.*set_channel_types"):
        cut(process(recording(values, 100, "eeg")))
