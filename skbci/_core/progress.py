"""Report the loops of a fit."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from tqdm import tqdm


class Progress:
    """Reports a fit's loops to the terminal and to scikit-learn's callbacks."""

    def __init__(self, estimator: Any = None) -> None:
        self._estimator = estimator
        self._tasks: list[Any] = []
        self._stop_requested = False

    def count(
        self, name: str, total: int, *, stoppable: bool = False
    ) -> Generator[int, None, None]:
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
