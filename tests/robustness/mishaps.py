"""Kill writing commands and fill the disk under them: python mishaps.py CASES [COMMAND...].

Each command first runs unharmed. After a mishap, every file under a final name must be what that run wrote, or what
was there before, and the same call must then finish the job. The disk is full when a file passes a random size.
"""

import json
import os
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np

from lumecho import Grid, Image, read, write
from lumecho.cli import main

CALLS = {
    "enhance": "enhance in.tif -o out/a.tif --uncertainty --preview out/preview.png",
    "batch": "enhance many -o out",
    "reconstruct": "reconstruct in.h5 -o out/a.mat",
    "unmix": "unmix in.tif --wavelengths-nm 750,850 -o out/a.h5",
    "simulate": "simulate in.tif --scanner s.toml -o out/a.h5",
    "pairs": "simulate --phantom rods --count 2 --scanner s.toml -o out/set",
    "evaluate": "evaluate in.tif --reference in.tif --csv out/scores.csv",
    "export": "export -o out/a.onnx",
    "live": "live in.tif --axes TYX --rate-hz 200 -o out/a.tif",
    "saliency": "saliency in.tif --region 4:8,4:8 -o out/a.tif",
    "demo": "demo -o out",
    "train": "train --noisy many --clean many -o out/m --patch 32 --epochs 2 --steps-per-epoch 2",
    "study": "study study.toml -o out",
}
RESUMES = ("enhance", "batch", "reconstruct", "unmix", "pairs", "study")  # The others ask for --overwrite.
TIMED = ("losses.csv", "methods.csv", "report.html", "study.json")
DRAFTS = (".lumecho-partial-", ".unfinished", ".training", ".replaced-")
COUNTING = []
STEPS = ("os.rename", "os.mkdir", "shutil.rmtree", "tempfile.mkdtemp")


def inputs():
    rng = np.random.default_rng(0)
    write("in.tif", Image(rng.random((2, 64, 64), np.float32), Grid(64, 1e-4, (0, 5e-3)), axes="C"))
    for name in ("a.npz", "b.tif", "c.h5"):
        write(f"many/{name}", rng.random((40, 40)))
    Path("s.toml").write_text(
        'sampling_rate_mhz = 20\ndetectors = {layout = "linear", count = 16, pitch_mm = 0.3}\nimaging = {fov_mm = 6}'
    )
    Path("study.toml").write_text(
        'title = "t"\ndata.d = {noisy = "many", clean = "many"}\n'
        "scales.cpu = {folds = 1, patch = 32, fit = {epochs = 1, steps_per_epoch = 2}}\n"
        'experiments = [{name = "e", networks = ["compact"], train = "d", tests = ["d"]}]'
    )
    assert main(["simulate", "in.tif", "--scanner", "s.toml", "-o", "in.h5"]) == 0


def content(path):
    """Return what must equal that of the unharmed run. Some files hold times, dates or random identifiers."""
    if path.name in TIMED:
        text = path.read_text(encoding="utf-8-sig")
        return "format_version" in json.loads(text) if path.suffix == ".json" else text.count("\n")
    return read(path).values.tobytes() if path.suffix in (".h5", ".mat", ".npz") else path.read_bytes()


def outputs():
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return {path: content(path) for path in files if not any(draft in str(path) for draft in DRAFTS)}


def run(call, *, step=None, seconds=None, room=None):
    """Run a command in a child that is killed before a step on the disk or after some seconds, or has little room."""
    if not (child := os.fork()):
        os.dup2(said := os.open("said", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        os.dup2(said, 2)
        if room:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, seconds)  # Unhandled, its signal ends the process at once.
        steps = iter(range(10**9))
        sys.addaudithook(lambda event, _: event in STEPS and next(steps) == step and os.kill(os.getpid(), 9))
        try:
            code = main(call)
        except BaseException as error:
            print(repr(error), file=sys.stderr)
            code = 3
        sys.stderr.flush()
        os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def faults(name, cases):
    call, rng, steps = CALLS[name].split(), np.random.default_rng(list(name.encode())), []
    again = ["--overwrite"] * (name != "study")
    for _ in range(2):  # The first run loads what the children share.
        shutil.rmtree("out", ignore_errors=True)
        start, COUNTING[:] = time.monotonic(), [steps := []]
        assert main(call) == 0, name
    seconds, whole, COUNTING[:] = time.monotonic() - start, outputs(), []
    largest = max(path.stat().st_size for path in whole)
    for case in range(cases):
        if not (replacing := case % 2 and again):
            shutil.rmtree("out")
        mishap = [
            {"step": rng.integers(len(steps))},
            {"seconds": rng.uniform(1e-3, seconds)},
            {"room": int(np.exp(rng.uniform(np.log(400), np.log(largest))))},
        ][case % 3]
        code, label = run(call + (again if replacing else []), **mishap), f"{name}, case {case}, {mishap}"
        said, left = Path("said").read_text(errors="replace").splitlines(), outputs()
        if "room" in mishap and not (code == 1 and said[-1].startswith("error: ") and "Traceback" not in str(said)):
            yield f"{label}: exit {code}, {said[-3:]}"
        if broken := [path for path in left if left[path] != whole.get(path)]:
            yield f"{label}: half-written {broken}"
        if replacing and left != whole and not any(Path("out").glob("*.replaced-*")):
            yield f"{label}: lost {set(whole) - set(left)}"
        if run(call + (again if name not in RESUMES else [])) or outputs() != whole:
            yield f"{label}: not finished by a rerun, {Path('said').read_text()[-300:]}"


if __name__ == "__main__":
    sys.addaudithook(lambda event, _: event in STEPS and COUNTING and COUNTING[0].append(event))
    inputs()
    for fault in (found := [fault for name in sys.argv[2:] or CALLS for fault in faults(name, int(sys.argv[1]))]):
        print("FAULT", fault)
    sys.exit(bool(found))
