"""Find channels by name, however a file spells them."""

from collections.abc import Sequence
from typing import Any

import mne

_NEW_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}


def channel_key(name: str) -> str:
    """What is left of a name without its case, EDF's padding and the old 10-20 spelling."""
    key = name.casefold().removeprefix("eeg ").strip(". ")
    return _NEW_NAMES.get(key, key)


def find_channels(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """The place in ``present`` of each wanted channel, or None. An exact name comes first."""
    places: dict[str, list[int]] = {}
    exact, taken = {name: place for place, name in enumerate(present)}, set(wanted)
    for place, name in enumerate(present):
        if name not in taken:
            places.setdefault(channel_key(name), []).append(place)
    found: list[int | None] = []
    for name in wanted:
        matches = [exact[name]] if name in exact else places.pop(channel_key(name), [])
        if len(matches) > 1:
            raise ValueError(
                f"{[present[place] for place in matches]} could each be channel {name!r}. "
                "Rename or drop all but one."
            )
        found.append(matches[0] if matches else None)
    return found


def brain_channels(info: Any, exclude: Sequence[str]) -> tuple[str, ...]:
    """Names of the channels that record the brain's potential."""
    kinds = dict.fromkeys(("eeg", "csd", "ecog", "seeg", "dbs"), True)
    excluded = find_channels(list(dict.fromkeys(exclude)), info["ch_names"])
    picks = [pick for pick in mne.pick_types(info, exclude=[], **kinds) if pick not in excluded]
    if not picks:
        raise ValueError("There is no good EEG channel. Mark them with set_channel_types().")
    return tuple(info["ch_names"][pick] for pick in picks)
