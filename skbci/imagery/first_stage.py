"""Read a fitted window model's outputs from whole trials or from a stream, by one route."""

from dataclasses import dataclass

import numpy as np
import torch

from .._training import to_tensor
from .._validation.arrays import trial_blocks
from .conditioning import Conditioned, Conditioner, Conditioning
from .windows import Reader, Scores, Span, WindowGrid, WindowModel, WindowOutputs

# Bounds the memory that one read of a long trial takes.
_WINDOWS_PER_READ = 64


@dataclass(frozen=True)
class Ensemble:
    """The mean of several window models' probabilities."""

    members: tuple[WindowModel, ...]

    @property
    def lead(self) -> int:
        return max(member.lead for member in self.members)

    @property
    def curves(self) -> dict[str, np.ndarray]:
        return {name: curve for member in self.members for name, curve in member.curves.items()}

    def reader(self, device: torch.device) -> Reader:
        readers = [member.reader(device) for member in self.members]

        def read(span: Span) -> Scores:
            proba, activity, features = zip(*(reader(span) for reader in readers), strict=True)
            mean = torch.stack(proba).mean(0)
            return Scores(mean, torch.cat(activity, -1), torch.cat(features, -1))

        return read


@dataclass(frozen=True)
class FirstStage:
    """Everything that turns EEG into window outputs."""

    grid: WindowGrid
    conditioner: Conditioner
    model: WindowModel

    def outputs(
        self,
        raw: np.ndarray,
        device: torch.device,
        trials: np.ndarray | None = None,
        with_features: bool = False,
    ) -> WindowOutputs:
        """Outputs for every window of the chosen (by default all) whole trials."""
        self.grid.check_count(raw.shape[2])
        trials = np.arange(len(raw)) if trials is None else trials
        scanner = WindowScanner(self, device, with_features)
        whole: list[torch.Tensor] = []
        for block in trial_blocks(raw[: len(trials)], growth=self.grid.length / self.grid.stride):
            scanner.reset()
            part = WindowOutputs.join(scanner.push(raw[trials[block]]), dim=1)
            # Filled in place: small results kept between large temporaries fragment the heap.
            whole = whole or [field.new_empty(len(trials), *field.shape[1:]) for field in part]
            for field, values in zip(whole, part, strict=True):
                field[block] = values
        return WindowOutputs(*whole)


class WindowScanner:
    """Takes samples as they come and reads each window once it is complete."""

    def __init__(self, stage: FirstStage, device: torch.device, with_features: bool) -> None:
        self._stage, self._device, self._with_features = stage, device, with_features
        self._read = stage.model.reader(device)
        self.conditioning = Conditioning(stage.conditioner)
        self.reset()

    def reset(self) -> None:
        self.conditioning.reset()
        self._buffer: Conditioned | None = None
        self._n_dropped = 0
        self._n_read = 0

    @torch.no_grad()
    def push(self, chunk: np.ndarray) -> list[WindowOutputs]:
        """Outputs, in runs of windows, for ``(n_trials, n_channels, n_samples)`` more samples."""
        grid, lead = self._stage.grid, self._stage.model.lead
        buffer = self.conditioning.push(chunk)
        if self._buffer is not None:
            pairs = zip(self._buffer, buffer, strict=True)
            buffer = Conditioned(*(np.concatenate(pair, axis=-1) for pair in pairs))
        n_samples = buffer.usable.shape[-1]
        n_windows = grid.count(self._n_dropped + n_samples)
        runs = []
        for first in range(self._n_read, n_windows, _WINDOWS_PER_READ):
            starts = grid.starts(min(first + _WINDOWS_PER_READ, n_windows), first) - self._n_dropped
            begin = max(0, starts[0] - lead)
            span = self._span(buffer, starts, begin)
            run = WindowOutputs.of(self._read(span), span.usable)
            runs.append(run if self._with_features else run._replace(features=run.proba[..., :0]))
        next_start = grid.starts(n_windows + 1, n_windows)[0] - self._n_dropped
        n_spent = int(np.clip(next_start - lead, 0, n_samples))
        self._buffer = (
            Conditioned(*(field[..., n_spent:] for field in buffer)) if n_samples else None
        )
        self._n_dropped += n_spent
        self._n_read = n_windows
        return runs

    def _span(self, buffer: Conditioned, starts: np.ndarray, begin: int) -> Span:
        grid = self._stage.grid
        samples = np.s_[..., begin : starts[-1] + grid.length]
        return Span(
            raw=buffer.eeg[samples],
            signal=to_tensor(buffer.signal[samples], self._device),
            starts=starts - begin,
            origin=self._n_dropped + begin,
            usable=grid.wholly(buffer.usable, starts),
            loudness=to_tensor(buffer.loudness[:, starts + grid.length // 2, None], self._device),
        )
