"""Running tasks here, in several processes, or on a Dask cluster, behind one interface."""

import logging
import logging.handlers
import multiprocessing
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lumecho.core.errors import InputError, require_extra
from lumecho.core.machine import usable_cores

T = TypeVar("T")

_ONE_TASK = threading.Lock()  # A task has its process's folder, random state and cores to itself.
_log = logging.getLogger("lumecho")


def _limit_threads(count: int) -> None:
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(count)))
    threadpool_limits(count)


def _elsewhere(folder: Path, work: Callable[[Any], T], task: Any) -> tuple[T, list[str]]:
    """Do a task as if in the caller's folder, and bring back the notes that it made."""
    notes = logging.handlers.BufferingHandler(10**6)
    notes.setLevel(logging.WARNING)
    with _ONE_TASK, chdir(folder):
        _log.addHandler(notes)
        try:
            return work(task), [note.getMessage() for note in notes.buffer]
        finally:
            _log.removeHandler(notes)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: in this process, in `jobs` new ones, or on the Dask `scheduler` at an address.

    A cluster's workers must see the same files under the same paths.
    """

    jobs: int = 1
    scheduler: str | None = None

    @property
    def are_here(self) -> bool:
        return self.jobs == 1 and self.scheduler is None

    @contextmanager
    def _executor(self, tasks: int) -> Iterator[Executor]:
        if self.scheduler is None:
            count = min(self.jobs, tasks)
            share = max(usable_cores() // count, 1)
            pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _limit_threads, (share,))
            try:
                yield pool
            finally:
                pool.shutdown(cancel_futures=True)
            return
        if self.jobs > 1:
            raise InputError("give either --jobs or --scheduler")
        require_extra("cluster")
        from distributed import Client

        with Client(self.scheduler, set_as_default=False) as client:
            if not client.nthreads():
                _log.warning("%s has no workers yet: waiting for them", self.scheduler)
            yield client.get_executor(pure=False)

    def map(self, work: Callable[[Any], T], tasks: Iterable[Any]) -> Generator[T, None, None]:
        """Yield each task's result, in order. Elsewhere, `work` and the tasks must be able to be pickled."""
        if self.are_here or not (tasks := list(tasks)):
            yield from map(work, tasks)
            return
        with self._executor(len(tasks)) as executor:
            try:
                for future in [executor.submit(partial(_elsewhere, Path.cwd(), work), task) for task in tasks]:
                    result, notes = future.result()
                    for note in notes:
                        _log.warning("%s", note)
                    yield result
            except BrokenExecutor:
                raise OSError("a worker was killed, perhaps for lack of memory: run again to do the rest") from None


HERE = Workers()
