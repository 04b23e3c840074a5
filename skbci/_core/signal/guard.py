"""What each channel looked like in calibration, by which later samples are judged."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from .artefacts import usual_by_class
from .filters import USUAL_SFREQ, filter_causally, some_trials, watch_filter, working_rate
from .stand_ins import StandIns

#: Levels are judged this often, over this many such blocks.
_BLOCK_SECONDS, SPAN_BLOCKS = 0.05, 5
#: Over one span, a sound channel hardly ever gets this much louder or quieter than its peers.
RANGE = 5.0
#: Nor does it change by this many times its mean change between two samples.
JUMP = 15.0
# On another day or head, a sound channel's level changes by less than this against the others.
_CONTACT = 10.0
_DEAD = 1e-4
_SAMPLE_VALUES = 2**19


@dataclass(frozen=True)
class Guard:
    """Each channel's usual level, and the limits past which it counts as lost."""

    #: Levels are mean absolute values behind this filter, over ``span`` samples.
    watch: np.ndarray
    span: int
    #: Each is (n_channels,). A channel that was flat in calibration has a level of 0.
    level: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    #: The largest believable change from one sample to the next.
    jump: np.ndarray
    stand_ins: StandIns

    @classmethod
    def learn(cls, raw: np.ndarray, sfreq: float | None, codes: np.ndarray | None) -> "Guard":
        """Limits leave room for whatever is usual in any one of the classes ``codes``."""
        codes = np.zeros(len(raw), int) if codes is None else codes
        classes = [np.flatnonzero(codes == code) for code in np.unique(codes)]
        most = max(16, _SAMPLE_VALUES // raw[0].size // len(classes))
        trials = np.concatenate([some_trials(own, most) for own in classes])
        data, codes = raw[trials].astype(float), codes[trials]
        rate, watch = sfreq or USUAL_SFREQ, watch_filter(working_rate(data, sfreq))
        span = SPAN_BLOCKS * max(2, round(_BLOCK_SECONDS * rate))
        watched, changes = filter_causally(watch, data)[0], np.diff(data, prepend=data[..., :1])

        levels = np.abs(watched).mean(axis=-1)
        by_class = usual_by_class(levels, codes)
        level = usual_by_class(by_class, None)[0]
        if not level.any():
            raise ValueError(
                "Most trials are flat on every channel, so there is no signal to learn from. "
                "Check the recording, and leave those trials out."
            )
        live = level > _DEAD * np.median(level[level > 1e-9 * level.max()])
        envelope = ndimage.uniform_filter1d(np.abs(watched), span)
        # Padding is no trough.
        troughs = np.where(changes != 0, envelope, levels[..., None]).min(axis=-1)
        floor = np.minimum(by_class / RANGE, usual_by_class(troughs, codes) / 2).min(axis=0)
        peaks = usual_by_class(envelope.max(axis=-1), codes)
        ceiling = np.maximum(RANGE * by_class, 2 * peaks).max(axis=0)
        steps = np.abs(changes)
        sizes = np.maximum(JUMP * steps.mean(axis=-1), 2 * steps.max(axis=-1))

        sound = ((levels > floor) & (levels < ceiling))[:, live].all(axis=1)
        sound |= not sound.any()
        stand_ins = StandIns.learn(
            changes[sound] * live[:, None],
            watched[sound] * live[:, None],
            watch,
            min(round(rate), data.shape[-1]),
        )
        jump = usual_by_class(sizes, codes).max(axis=0)
        return cls(watch, span, level * live, floor, ceiling, jump, stand_ins)

    def gain_of(self, raw: np.ndarray) -> float:
        """The median level, over the usual one, of the channels that are not flat."""
        ratios = np.sort(self._ratios(raw), axis=None)
        if not len(ratios := ratios[ratios > 1e-6]):
            return 1.0
        return float(np.clip(1, ratios[(len(ratios) - 1) // 2], ratios[len(ratios) // 2]))

    def _ratios(self, raw: np.ndarray) -> np.ndarray:
        levels = np.abs(filter_causally(self.watch, some_trials(raw, 32))[0]).mean(axis=-1)
        return levels / np.where(self.level > 0, self.level, np.inf)

    def recalibrated(self, raw: np.ndarray) -> "Guard":
        """This guard at the levels of other trials. A channel that is far off there stays lost."""
        ratios, common = usual_by_class(self._ratios(raw), None)[0], self.gain_of(raw)
        gains = np.where(
            (ratios > common / _CONTACT) & (ratios < common * _CONTACT), ratios, common
        )
        sizes = {
            name: gains * getattr(self, name) for name in ("level", "floor", "ceiling", "jump")
        }
        covariance = np.outer(gains, gains) * self.stand_ins.covariance
        return replace(self, stand_ins=replace(self.stand_ins, covariance=covariance), **sizes)

    @property
    def trim(self) -> np.ndarray:
        """``(n_channels, 1)`` factors that turn a channel which is always loud down to the rest."""
        typical = np.quantile(self.level[self.level > 0], 0.5, method="lower")
        loud = self.level > RANGE * typical
        return (typical / np.where(loud, self.level, typical))[:, None]
