"""Show a digest of each torch module, skorch callback and prior in an estimator's repr.

MOABB keys its cache on that repr, and their own reprs hide their weights and settings.
"""

import hashlib
import os
from collections.abc import Iterator
from typing import Any

import joblib
from torch import nn

from skbci._core.modules import to_array
from skbci._core.pipelines import steps_of
from skbci._core.training import unnamed

_PLAIN = int | float | str | tuple | list


class DigestedParameters(dict[str, Any]):
    def __repr__(self) -> str:
        return super().__repr__() + digests(self)


def digests(parameters: dict[str, Any]) -> str:
    given = [value for value in parameters.values() if isinstance(value, nn.Module)]
    contents = [list(_content(module)) for module in given]
    for key, value in parameters.items():
        if key.endswith("callbacks") and isinstance(value, list | tuple):
            contents += [[repr(getattr(own, "__dict__", own))] for own in unnamed(value)]
        if key.rpartition("__")[2] == "prior" and value is not None:
            contents.append(_lent(value))
    return "".join(f" <digest {joblib.hash(content)[:12]}>" for content in contents)


def _lent(prior: Any) -> list[Any]:
    if isinstance(prior, str | os.PathLike) and os.path.isfile(prior):
        with open(prior, "rb") as file:
            return [hashlib.file_digest(file, "sha256").digest()]
    *_, (_, model) = steps_of(prior)
    if not hasattr(model, "stage_"):
        return []
    bank, recording = model.stage_.models[0], model.recording_
    # As bytes and text, which a worker's copy shares with the original.
    weights = [
        getattr(bank, name).tobytes() for name in ("coef", "intercept") if hasattr(bank, name)
    ]
    return [*weights, repr((recording.ch_names, recording.sfreq, recording.tmin, model.classes_))]


def _content(module: nn.Module) -> Iterator[Any]:
    for layer in module.modules():
        plain = (item for item in vars(layer).items() if isinstance(item[1], _PLAIN))
        yield f"{type(layer).__qualname__}{list(plain)}"
    weights = module.state_dict().values()
    yield from (to_array(own.float()) for own in weights if not nn.parameter.is_lazy(own))
