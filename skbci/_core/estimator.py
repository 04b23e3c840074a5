"""What every estimator shares: checked parameters, all-or-nothing fits, and stages to run."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple, Self, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags

from .progress import SILENT, Progress
from .signal.stages import Stage

Method = TypeVar("Method", bound=Callable[..., Any])


class Live(NamedTuple):
    stages: list[Stage]
    #: The shape of one trial's output while no frame is complete.
    idle_shape: tuple[int, ...]


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Base of skbci's estimators, which are dataclasses so that a parameter is declared once."""

    _progress = SILENT

    def _checked(self) -> Self:
        """A copy whose parameters are checked and converted (YAML gives numbers as text)."""
        settings = copy.copy(self)
        for own in fields(cast(Any, self)):
            if rule := own.metadata.get("rule"):
                setattr(settings, own.name, rule(own.name, getattr(self, own.name)))
        return settings

    def _live(self, last: bool) -> Live:
        """How this step runs on a stream. ``last`` says whether it ends its pipeline.

        One that cannot run causally raises NotImplementedError with the reason and the remedy.
        """
        raise NotImplementedError("it has no live form.")

    def __sklearn_is_fitted__(self) -> bool:
        # MOABB patches an unpicklable method onto estimators that lack this one.
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def fitting(fit: Method) -> Method:
    """Make ``fit`` start afresh, report progress, and change nothing if it raises."""

    @with_callbacks
    def reported(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(fit).bind(self, *args, **kwargs).arguments
        self._progress = Progress(self)
        with self._progress.whole_fit(given["X"], given.get("y")):
            result = fit(self, *args, **kwargs)
        del self._progress
        return result

    @functools.wraps(fit)
    def guarded(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        for name in before:
            if name.endswith("_"):
                delattr(self, name)
        try:
            return reported(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)
