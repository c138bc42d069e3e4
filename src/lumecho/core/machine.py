"""How much of this computer lumecho may use, and the threads that use it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any


def usable_cores() -> int:
    """Return the cores that this process may run on, or ``OMP_NUM_THREADS`` if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdigit() and int(limit) else cores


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
    futures = [_pool(os.getpid()).submit(loop, *span, *arguments) for span in others]
    loop(*own, *arguments)
    for future in futures:
        future.result()
