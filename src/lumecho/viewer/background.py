"""Work off the interface's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from qtpy.QtCore import QObject, Signal


class Background(QObject):
    """Runs one call at a time. Of the calls that wait, only the last is made, so a slider never builds a queue."""

    _finished = Signal(object, object)

    def __init__(self, failed: Callable[[BaseException], None]) -> None:
        super().__init__()
        self.busy, self._failed, self._pool = False, failed, ThreadPoolExecutor(1, "lumecho-viewer")
        self._waiting: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._finished.connect(self._deliver)

    def __call__(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Call `work` on another thread, and `then` with its result on this one."""
        if self.busy:
            self._waiting = work, then
            return
        self.busy = True
        self._pool.submit(work).add_done_callback(lambda future: self._finished.emit(future, then))

    def _deliver(self, future: Future[Any], then: Callable[[Any], None]) -> None:
        waiting, self._waiting, self.busy = self._waiting, None, False
        if waiting:
            self(*waiting)
        if (error := future.exception()) is None:
            then(future.result())
        else:
            self._failed(error)
