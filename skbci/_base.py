"""What every estimator shares: checked settings, all-or-nothing fits and progress."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from tqdm import tqdm

from ._validation.settings import Rule

Method = TypeVar("Method", bound=Callable[..., Any])


class Progress:
    """Reports a fit's loops to the terminal and to scikit-learn's callbacks."""

    def __init__(self, estimator: Any = None) -> None:
        self._estimator = estimator
        self._tasks: list[Any] = []
        self._stop_requested = False

    def count(self, name: str, total: int, *, stoppable: bool = False) -> Iterator[int]:
        """Yield ``range(total)``; a callback may cut a ``stoppable`` loop short."""
        if self._estimator is None:
            yield from range(total)
            return
        estimator = self._estimator
        bar = tqdm(
            range(total),
            desc=f"{type(estimator).__name__}: {name}",
            leave=len(self._tasks) == 1,
            disable=not getattr(estimator, "verbose", False),
        )
        with closing(bar), self._task(name, total):
            for index in bar:
                with self._task(name, None):
                    yield index
                if self._stop_requested and stoppable:
                    break

    @contextmanager
    def whole_fit(self, X: Any, y: Any) -> Iterator[None]:
        root = self._estimator._init_callback_context(max_subtasks=None)
        self._tasks.append(root.call_on_fit_task_begin(estimator=self._estimator))
        try:
            yield
            # Only now is there a model that a callback such as ScoringMonitor can score.
            root.call_on_fit_task_end(
                estimator=self._estimator, X=X, y=y, reconstruction_attributes={}
            )
        finally:
            self._tasks.clear()

    @contextmanager
    def _task(self, name: str, n_subtasks: int | None) -> Iterator[None]:
        task = self._tasks[-1].subcontext(task_name=name, max_subtasks=n_subtasks)
        self._tasks.append(task.call_on_fit_task_begin(estimator=self._estimator))
        try:
            yield
        finally:
            # After a failed fit, abandoned loops are closed when the callbacks are long gone.
            if self._tasks:
                self._stop_requested = self._tasks.pop().call_on_fit_task_end(
                    estimator=self._estimator
                )


SILENT = Progress()


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Base of skbci's estimators. Subclasses list a rule for each checked parameter."""

    _rules: ClassVar[dict[str, Rule]] = {}
    _progress: Progress

    def _settings(self) -> SimpleNamespace:
        """The parameters, checked and converted (YAML gives numbers as text)."""
        values = self.get_params(deep=False)
        checked = {name: rule(name, values[name]) for name, rule in self._rules.items()}
        return SimpleNamespace(**{**values, **checked})

    def _live(self, last: bool) -> Any:
        """An object with ``push(chunk)`` and ``reset()`` that gives this step's outputs live.

        ``last`` says whether the step ends its pipeline. One that cannot run causally raises
        NotImplementedError with the reason and the remedy.
        """
        raise NotImplementedError("it has no live form.")

    def _guard(self) -> Any:
        """The ``Guard`` by which this step finds lost channels, if it looks for them."""
        return None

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
