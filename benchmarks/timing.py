"""What the benchmarks share. Run them on an idle machine."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable


def seconds(call: Callable[[], object], repeats: int) -> float:
    """Return the median time of a call, after one that warms it up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def command(*arguments: object) -> tuple[float, float]:
    """Run the command in a new process, and return its seconds and its peak megabytes (Linux only)."""
    script = "from lumecho.cli import main; assert main() == 0; print(open('/proc/self/status').read())"
    start = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], check=True, capture_output=True, text=True
    )
    return time.perf_counter() - start, int(ran.stdout.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
