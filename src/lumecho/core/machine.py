"""How much of this computer lumecho may use, and the threads that use it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


_sharing = ContextVar("sharing", default=False)


def usable_cores() -> int:
    """Return the cores that this process may run on, or ``OMP_NUM_THREADS`` if that is fewer.

    Within `in_parallel` it is 1, since the others are taken.
    """
    if _sharing.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdigit() and int(limit) else cores


@cache
def keep_freed_memory() -> None:
    """Spare each frame's arrays their page faults, which can be a tenth of its time.

    glibc hands freed memory back to the system at once, unless it has seen a larger block freed (see mallopt).
    """
    bytes(2**24)  # Never touched, so it costs no memory.


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool to a process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "lumecho")


def in_parallel(loop: Callable[..., None], count: int, *arguments: Any) -> None:
    """Share ``range(count)`` among the cores, as calls of ``loop(first, stop, *arguments)``.

    Unlike Numba's own threads, these are safe under fork and beside the caller's threads, and they
    sleep between calls, which leaves the cores to the network that runs next.
    """
    parts = min(usable_cores(), count)
    own, *others = pairwise(count * part // parts for part in range(parts + 1))
    context = copy_context()
    context.run(_sharing.set, parts > 1 or _sharing.get())
    futures = [_pool(os.getpid()).submit(context.copy().run, loop, *span, *arguments) for span in others]
    context.run(loop, *own, *arguments)
    for future in futures:
        future.result()


def each_on_a_core(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return the result for each item. Cores with items of their own never wait for each other, as they do in one."""
    results: dict[int, R] = {}
    in_parallel(lambda first, stop: results.update((n, work(items[n])) for n in range(first, stop)), len(items))
    return [results[n] for n in range(len(items))]
