"""The stages from EEG to each window's outputs, for whole trials and for a stream alike."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from skbci._core.arrays import blocks
from skbci._core.modules import to_tensor
from skbci._core.signal.framer import Framer, Frames, throughout
from skbci._core.signal.stages import Stage, each, offline, stateless
from skbci.imagery.frames.conditioning import Conditioner
from skbci.imagery.frames.training_set import TrainingSet
from skbci.imagery.frames.windows import check_window_count
from .outputs import Span, Trainer, WindowModel, WindowOutputs


@dataclass(frozen=True)
class FirstStage:
    """Conditioning, windows, and the model. skbci 0.1 could store two, which are averaged."""

    conditioner: Conditioner
    windows: Framer
    models: tuple[WindowModel, ...]

    @classmethod
    def train(cls, data: TrainingSet, trainer: Trainer, trials: np.ndarray) -> Self:
        return cls(data.conditioner, data.windows, (trainer(data.without_artefacts(trials)),))

    def stages(self, device: torch.device, with_features: bool) -> list[Stage]:
        framer = replace(self.windows, lead=max(model.lead for model in self.models))
        readers = [model.reader(device) for model in self.models]

        def read(span: Span) -> WindowOutputs:
            proba, activity, features = zip(*(reader(span) for reader in readers), strict=True)
            kept = torch.cat(features, -1) if with_features else proba[0][..., :0]
            mean, usable = torch.stack(proba).mean(0), torch.from_numpy(span.usable).to(device)
            return WindowOutputs(mean, torch.cat(activity, -1), kept, usable)

        @torch.no_grad()
        def score(frames: Frames) -> WindowOutputs:
            runs = blocks(len(frames.starts), frames.buffer.signal[..., 0].size * framer.length)
            parts = [read(_span(frames, run, framer, device)) for run in runs]
            return each(lambda *field: torch.cat(field, 1), *parts).neutral_where_unusable()

        return [*self.conditioner.stages(), framer.frame, stateless(score)]

    def outputs(
        self,
        raw: np.ndarray,
        device: torch.device,
        trials: np.ndarray | None = None,
        with_features: bool = False,
    ) -> WindowOutputs:
        """Outputs for every window of the chosen (by default all) whole trials."""
        check_window_count(self.windows, raw.shape[2])
        overlap = self.windows.length / self.windows.hop
        return offline(self.stages(device, with_features), raw, overlap, trials)


def _span(frames: Frames, run: slice, framer: Framer, device: torch.device) -> Span:
    buffer, starts = frames.buffer, frames.starts[run]
    begin = max(0, starts[0] - framer.lead)
    samples = np.s_[..., begin : starts[-1] + framer.length]
    return Span(
        raw=buffer.eeg[samples],
        signal=to_tensor(buffer.signal[samples], device),
        starts=starts - begin,
        origin=frames.origin + begin,
        usable=throughout(buffer.usable, starts, framer.length),
        loudness=to_tensor(buffer.loudness[:, starts + framer.length // 2, None], device),
    )
