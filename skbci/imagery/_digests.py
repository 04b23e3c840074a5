"""Show a digest of each torch module in an estimator's repr.

MOABB keys its cache on that repr, and a module's own hides its weights and plain attributes.
"""

from collections.abc import Iterator
from typing import Any

import joblib
from torch import nn

from skbci._core.modules import to_array

_PLAIN = int | float | str | tuple | list


class DigestedParameters(dict[str, Any]):
    def __repr__(self) -> str:
        return super().__repr__() + module_digests(self)


def module_digests(parameters: dict[str, Any]) -> str:
    modules = [value for value in parameters.values() if isinstance(value, nn.Module)]
    return "".join(f" <module {joblib.hash(list(_content(own)))[:12]}>" for own in modules)


def _content(module: nn.Module) -> Iterator[Any]:
    for layer in module.modules():
        plain = (item for item in vars(layer).items() if isinstance(item[1], _PLAIN))
        yield f"{type(layer).__qualname__}{list(plain)}"
    weights = module.state_dict().values()
    yield from (to_array(own.float()) for own in weights if not nn.parameter.is_lazy(own))
