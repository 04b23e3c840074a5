"""Show a digest of each torch module and skorch callback in an estimator's repr.

MOABB keys its cache on that repr, and their own reprs hide their weights and settings.
"""

from collections.abc import Iterator
from typing import Any

import joblib
from torch import nn

from skbci._core.modules import to_array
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
    return "".join(f" <digest {joblib.hash(content)[:12]}>" for content in contents)


def _content(module: nn.Module) -> Iterator[Any]:
    for layer in module.modules():
        plain = (item for item in vars(layer).items() if isinstance(item[1], _PLAIN))
        yield f"{type(layer).__qualname__}{list(plain)}"
    weights = module.state_dict().values()
    yield from (to_array(own.float()) for own in weights if not nn.parameter.is_lazy(own))
