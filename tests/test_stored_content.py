"""What a stored file holds besides the weights, and what it may build."""

import zipfile

import mne
import pytest
import skops.io
from sklearn.pipeline import make_pipeline

import skbci
from . import cases


def test_an_info_keeps_its_channels_and_loses_the_persons_name(tmp_path):
    info = mne.create_info(cases.CHANNELS, cases.SFREQ, "eeg")
    info["bads"], info["subject_info"] = ["Pz"], {"last_name": "Lovelace"}
    model = skbci.CausalBandpass(sfreq=cases.SFREQ).fit(cases.imagery()[0]).set_params(info=info)
    skbci.save(model, tmp_path / "m")
    loaded = skbci.load(tmp_path / "m").info
    assert (loaded.ch_names, loaded["bads"], loaded["sfreq"]) == (cases.CHANNELS, ["Pz"], 100)
    with zipfile.ZipFile(tmp_path / "m") as file:
        assert not any(b"Lovelace" in file.read(name) for name in file.namelist())


def test_a_pipeline_keeps_the_metadata_that_it_transforms(tmp_path):
    model = make_pipeline(cases.fitted("bandpass"), transform_input=["X_target_unlabeled"])
    skbci.save(model, tmp_path / "m")
    assert skbci.load(tmp_path / "m").transform_input == ["X_target_unlabeled"]


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        skbci.save(cases.sliding(), tmp_path / "m")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"skbci_kind": "module", "name": "torch.nn.Parameter", "state": {}}, "not a torch module"),
        ({"skbci_kind": "invented_later", "state": {}}, "unknown kind"),
    ],
)
def test_a_file_builds_only_the_kinds_that_are_known(model, message, tmp_path):
    skops.io.dump({"skbci_format": 2, "model": model}, tmp_path / "m")
    with pytest.raises(ValueError, match=message):
        skbci.load(tmp_path / "m")
