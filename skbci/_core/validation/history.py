"""What MNE's ``info`` says was done to a recording."""

import math
from dataclasses import dataclass
from typing import Any

from mne.io.constants import FIFF

# A high-pass this slow changes nothing within a trial.
_NO_HIGHPASS = 0.05


@dataclass(frozen=True)
class History:
    """A recording's reference, and its filter's edges in Hz."""

    reference: str
    highpass: float
    lowpass: float

    @classmethod
    def of(cls, info: Any) -> "History":
        averaged = any(
            proj["active"] and proj["kind"] == FIFF.FIFFV_PROJ_ITEM_EEG_AVREF
            for proj in info["projs"]
        )
        custom = info["custom_ref_applied"]
        reference = "set by set_eeg_reference" if custom or averaged else "as recorded"
        if custom == FIFF.FIFFV_MNE_CUSTOM_REF_CSD:
            reference = "a surface Laplacian"
        return cls(reference, float(info["highpass"]), float(info["lowpass"]))

    def check(
        self, later: "History", band: tuple[float, float], whose: str, which: str = "these Epochs"
    ) -> None:
        """Refuse another reference, or another filter where that shows within ``band``."""
        if later.reference != self.reference:
            raise ValueError(
                f"The reference of {which} is {later.reference}, but that of {whose} is "
                f"{self.reference}. Give all recordings the same reference."
            )
        ours, theirs = (
            (max(one.highpass, band[0] / 2, _NO_HIGHPASS), min(one.lowpass, 1.25 * band[1]))
            for one in (self, later)
        )
        if not all(math.isclose(a, b, rel_tol=0.05) for a, b in zip(ours, theirs, strict=True)):
            raise ValueError(
                f"By their info, {which} were filtered at {later.highpass:g}-{later.lowpass:g} Hz, "
                f"but {whose} at {self.highpass:g}-{self.lowpass:g} Hz. Filter all recordings "
                "alike; if they were, and info does not know, pass them as arrays."
            )
