"""What the benchmarks share. Run them on an idle machine."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path


def seconds(call: Callable[[], object], repeats: float) -> float:
    """Return the median time of a call, after one that warms it up. `repeats` under 1 is a time to fill."""
    call()
    times: list[float] = []
    while (sum(times) if repeats < 1 else len(times)) < repeats:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_megabytes(status: str | None = None) -> float:
    """Return the most memory that this process has held, or the one whose `status` is given (Linux only)."""
    return int((status or Path("/proc/self/status").read_text()).split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def command(*arguments: object, settings: dict[str, str] | None = None) -> tuple[float, float]:
    """Run the command in a new process, and return its seconds and its peak megabytes."""
    script = "from lumecho.cli import main; assert main() == 0; print(open('/proc/self/status').read())"
    call, start = [sys.executable, "-c", script, *map(str, arguments)], time.perf_counter()
    ran = subprocess.run(call, capture_output=True, text=True, env=os.environ | (settings or {}))
    assert ran.returncode == 0, ran.stderr
    return time.perf_counter() - start, peak_megabytes(ran.stdout)
