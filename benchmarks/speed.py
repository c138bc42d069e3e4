"""Time every feature through Python and the command line: python benchmarks/speed.py [FEATURE...] [--peers].

It needs Linux, the train extra and an idle machine, and prints Markdown tables. Each figure has a process of its own.
"""

import argparse
import csv
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

HERE = Path(__file__).resolve().parent
_PAIRS = "simulate --phantom wires,tumour --count 12 --scanner acousticx --snr-db 5 -o set"
_LONG = 3  # Seconds. A call that takes this long is not repeated.


def in_python(name: str) -> None:
    """Print the seconds of the first call with its imports, those of a later call, and the peak megabytes."""
    start = time.perf_counter()
    from features import FEATURES
    from timing import peak_megabytes, seconds

    call, scan = FEATURES[name].call, pickle.loads(Path("scan.pickle").read_bytes())
    call(scan)
    cold = time.perf_counter() - start
    warm = cold if cold > 5 * _LONG else seconds(lambda: call(scan), 1 if cold > _LONG else 0.5)
    print(cold, warm, peak_megabytes())


def shown(taken: float | None) -> str:
    return "" if taken is None else f"{taken:.3g} s" if taken >= 1 else f"{taken * 1e3:.3g} ms"


def row(name: str, size: object) -> list[str]:
    import baselines
    from features import FEATURES
    from timing import command

    import lumecho

    feature = FEATURES[name]
    scan, cells = feature.make(size), [""] * 7
    source = "in.tif" if isinstance(scan, lumecho.Image) else "in.h5"
    lumecho.write(source, scan, overwrite=True)
    if feature.call:
        Path("scan.pickle").write_bytes(pickle.dumps(scan))
        ran = subprocess.run([sys.executable, __file__, "--child", name], check=True, stdout=subprocess.PIPE)
        cold, warm, peak = map(float, ran.stdout.split())
        baseline = getattr(baselines, feature.baseline)
        cells[:4] = shown(cold), shown(warm), f"{peak:.0f}", f"{baseline(scan) / warm:.3g}x {baseline.__doc__}"
    if feature.command:
        call, runs = feature.command.replace("IN", source).replace("OUT", "out/result").split(), []
        with tempfile.TemporaryDirectory() as cache:  # Empty at first, as after installing.
            while len(runs) < (1 if runs and runs[0][0] > 5 * _LONG else 3):
                shutil.rmtree("out", ignore_errors=True)
                runs.append(command(*call, settings={"NUMBA_CACHE_DIR": cache}))
        later = min(runs[1:], default=(None, runs[0][1]))
        cells[4:] = shown(runs[0][0]), shown(later[0]), f"{later[1]:.0f}"
    pixels = "" if isinstance(scan, lumecho.Image) else f" to {max(baselines.grid_of(scan).shape)}"
    return [name, " x ".join(map(str, scan.shape)) + pixels if len(feature.sizes) > 1 else "", *cells]


def training_row(name: str) -> list[str]:
    from features import TRAINING
    from timing import command

    if not Path("set").exists():
        command(*_PAIRS.split())
    options = [part.replace("RECIPES", str(HERE.parent / "recipes")) for part in TRAINING[name].split()]
    taken, peak = command("train", *options, "-o", name, "--epochs", 3, "--steps-per-epoch", 100)
    *_, last = csv.DictReader(Path(name, "losses.csv").read_text().splitlines())
    return [name, shown(taken), shown(float(last["seconds"]) / 100), f"{float(last['waiting']):.0%}", f"{peak:.0f}"]


def line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def tables(names: list[str]) -> None:
    from features import FEATURES, RING_FILE, TRAINING

    if unknown := set(names) - {*FEATURES, *TRAINING}:
        sys.exit(f"unknown {min(unknown)}: choose from {', '.join([*FEATURES, *TRAINING])}")
    Path("ring.toml").write_text(RING_FILE)
    line("Feature", "Input", "Python: cold", "warm", "MB", "Speed against", "Command: cold", "warm", "MB")
    line(*["---"] * 9)
    for name in filter(FEATURES.get, names or FEATURES):
        for size in FEATURES[name].sizes:
            line(*row(name, size))
    print()
    line("Training on", "300 steps, start to end", "A step", "Waiting for data", "MB")
    line(*["---"] * 5)
    for name in filter(TRAINING.get, names or TRAINING):
        line(*training_row(name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help="by default all")
    parser.add_argument("--peers", action="store_true", help="compare with the packages in requirements.txt instead")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        in_python(arguments.child)
    elif arguments.peers:
        for script in sorted((HERE / "peers").glob("*.py")):
            subprocess.run([sys.executable, script], check=True, env=os.environ | {"PYTHONPATH": str(HERE)})
    else:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            tables(arguments.features)
