"""as_moabb_dataset on runs that differ, as real ones do."""

import mne
import numpy as np
import pytest
from moabb.paradigms import MotorImagery
from numpy.testing import assert_allclose, assert_array_equal

from skbci.datasets import as_moabb_dataset

pytestmark = pytest.mark.filterwarnings("ignore")
NAMES = ["C3", "Cz", "C4", "Pz"]
TRIALS = {"events": ["a", "b"], "interval": (0, 2)}


def run(sfreq=100):
    """Each channel has a rhythm of its own."""
    times = np.arange(20 * round(sfreq)) / round(sfreq)
    data = 1e-5 * np.sin(2 * np.pi * np.array([9.1, 11.3, 13.7, 17.9])[:, None] * times)
    raw = mne.io.RawArray(data, mne.create_info(NAMES, sfreq, "eeg"))
    return raw.set_annotations(mne.Annotations([3, 7, 11, 15], 0, ["a", "b"] * 2))


def with_bads(raw, *names):
    raw.info["bads"] = list(names)
    return raw


def read(runs, band=(None, None), **options):
    dataset = as_moabb_dataset(runs, **TRIALS | options)
    return MotorImagery(fmin=band[0], fmax=band[1]).get_data(dataset)


@pytest.mark.parametrize(
    ("other", "tolerance"),
    [
        (lambda: run().reorder_channels(NAMES[::-1]), 0),
        (lambda: run().rename_channels(str.upper).reorder_channels(["PZ", "C3", "CZ", "C4"]), 0),
        (lambda: run(100.002), 0),
        (lambda: run(250), 0.1),
    ],
    ids=["order", "case", "nearly the rate", "rate"],
)
def test_runs_are_brought_to_one_layout(other, tolerance):
    assert_allclose(read([run(), other()])[0], read([run(), run()])[0], atol=tolerance)


def test_a_channel_that_is_bad_in_one_run_leaves_all():
    runs = [with_bads(run(), "C3"), with_bads(run(), "Pz")]
    assert_array_equal(read(runs)[0], read([run(), run()])[0][:, 1:3])
    assert as_moabb_dataset(runs, **TRIALS).ch_names == ["Cz", "C4"]
    with pytest.raises(ValueError, match="Only 1 EEG channels.*rename_channels"):
        read([run(), run().rename_channels({name: f"{name}-A1" for name in NAMES[1:]})])


def test_an_average_reference_is_taken_over_the_shared_channels():
    runs = [with_bads(run(), "C3").set_eeg_reference(), run().set_eeg_reference(projection=True)]
    assert_allclose(
        read(runs)[0], read([run().pick(NAMES[1:]).set_eeg_reference()] * 2)[0], atol=1e-9
    )
    assert_allclose(read(runs[1])[0].sum(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("cut", [False, True], ids=["raw", "epochs"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda raw: raw.set_eeg_reference(), "reference"),
        (lambda raw: raw.set_eeg_reference(["Cz"]), "reference"),
        (lambda raw: raw.set_eeg_reference(["C3", "C4"]), "reference"),
        (lambda raw: raw.filter(None, 12), "pass band|filter"),
        (lambda raw: raw.apply_function(lambda x: 1e6 * x), "unit or gain"),
        (lambda raw: raw.apply_function(lambda x: 24 * x), "unit or gain"),
    ],
)
def test_runs_that_cannot_be_made_alike_are_refused(cut, change, cause):
    runs, options = [run(), change(run())], TRIALS
    if cut:
        runs, options = [mne.Epochs(raw, tmin=0, tmax=2, baseline=None) for raw in runs], {}
    with pytest.raises(ValueError, match=cause):
        as_moabb_dataset(runs, **options)


def test_days_of_an_array_may_differ_in_amplitude_but_not_in_unit():
    X = np.random.default_rng(0).standard_normal((8, 3, 200))
    days = np.repeat([0, 1], 4)
    as_moabb_dataset(X * 5.0 ** days[:, None, None], [0, 1] * 4, days=days, sfreq=100)
    with pytest.raises(ValueError, match="session 1.*unit or gain"):
        as_moabb_dataset(X * 1e3 ** days[:, None, None], [0, 1] * 4, days=days, sfreq=100)


@pytest.mark.parametrize("date", [None, 1e9])
def test_a_cropped_run_keeps_its_trials_and_its_bad_span(date):
    raw = run().set_meas_date(date)
    raw.annotations.append(7.5, 0.5, "BAD_blink")
    X, y, _ = read(raw.crop(1.5))
    assert_array_equal(X, read(run())[0][[0, 2, 3]])
    assert y.tolist() == ["a", "a", "b"]


def test_a_trial_that_starts_before_the_run_is_dropped():
    whole = read(run(), interval=(-1, 2))[0]
    assert_array_equal(read(run().crop(2.5), interval=(-1, 2))[0], whole[1:])


def test_joined_runs_are_filtered_apart():
    runs = [run().crop(0, 17.09), run().crop(2.9).apply_function(lambda x: x + 0.01)]
    apart = read(runs, band=(8, 32))[0]
    assert_allclose(read(mne.concatenate_raws(runs), band=(8, 32))[0], apart, atol=1e-6)


def test_a_trial_in_both_the_stim_channel_and_the_annotations_counts_once():
    pulses = np.zeros((1, 2000))
    pulses[0, [302, 702, 1102, 1502]] = [7, 9, 7, 9]
    raw = run().add_channels([mne.io.RawArray(pulses, mne.create_info(["STI"], 100, "stim"))])
    assert read(raw, events={"a": 7, "b": 9})[1].tolist() == ["a", "b"] * 2


def marked(n_runs):
    """Runs whose offset, in microvolts, is their index."""
    return [run().apply_function(lambda x, i=i: x + 1e-6 * i) for i in range(n_runs)]


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ("session", {"days": ["day10", "day2", "day1"]}, [2, 1, 0]),
        ("session", {"days": ["pre", "post", "follow-up"]}, [0, 1, 2]),
        ("session", {"days": ["2024-10-1", "2024-9-30", "2023-12-1"]}, [2, 1, 0]),
        ("session", {"days": ["30/01/2024", "01/02/2024", "02/02/2024"]}, [0, 1, 2]),
        ("session", {"days": np.array(["2024-03", "2024-01", "2024-02"], "M8[ns]")}, [1, 2, 0]),
        ("session", {"days": range(12)}, range(12)),
        ("run", {}, range(12)),
        ("subject", {"subjects": ["s10", "s2", "s1"]}, [2, 1, 0]),
    ],
)
def test_days_runs_and_subjects_keep_their_order_once_sorted(column, options, expected):
    X, _, meta = read(marked(len(expected)), **options)
    which = X[::4].mean(axis=(1, 2)).round()
    assert_array_equal(which, expected)
    assert meta[column].is_monotonic_increasing


def test_whole_numbers_stay_the_subjects_numbers():
    assert as_moabb_dataset(marked(2), subjects=[7.0, 3.0], **TRIALS).subject_list == [3, 7]


def test_a_longer_bad_span_gets_another_code():
    codes = set()
    for duration in 0.1, 4:
        raw = run()
        raw.annotations.append(5.5, duration, "BAD")
        codes.add(as_moabb_dataset(raw, **TRIALS).code)
    assert len(codes) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"events": ["a", "B"]}, r"events \['B'\]"),
        ({"events": ["a", "bad_hand"]}, "spans to skip"),
        ({"interval": (0, 2000)}, "in seconds"),
        ({"interval": (2, 0)}, "start and then its end"),
        ({"y": [0, 1, 0, 1]}, "take no y"),
        ({"unit": "uV"}, "unit is for arrays"),
        ({"days": [np.nan]}, "missing values"),
    ],
)
def test_options_that_would_be_lost_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        as_moabb_dataset(run(), **TRIALS | options)
    with pytest.raises(ValueError, match="for Raw recordings"):
        as_moabb_dataset(mne.Epochs(run(), baseline=None), interval=(0, 1))
