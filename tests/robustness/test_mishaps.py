"""Damaged files, kills, full disks and the network. The two scripts beside this one also run longer by hand."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, resource limits and seccomp")

# Has the kernel end the process when any thread or library in it asks for an IPv4 or IPv6 socket.
NO_SOCKETS = """
import ctypes, struct
LOAD, IF_EQUAL, RETURN, ALLOW, KILL = 0x20, 0x15, 0x06, 0x7FFF0000, 0x80000000
rules = [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 3, {socket}), (LOAD, 0, 0, 16), (IF_EQUAL, 2, 0, 2), (IF_EQUAL, 1, 0, 10),
         (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, KILL)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
"""


def script(name, *arguments):
    command = [sys.executable, str(Path(__file__).with_name(name)), *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return ran.returncode, [line for line in ran.stdout.splitlines() if line.startswith("FAULT")], ran.stderr[-2000:]


def test_damaged_files_are_read_rightly_or_refused_in_one_line(here):
    code, faults, log = script("fuzz.py", "20")
    assert (code, faults) == (0, []), log


def test_kills_and_full_disks_leave_nothing_half_written(here):
    quick = ["enhance", "batch", "reconstruct", "unmix", "simulate", "pairs", "evaluate", "export", "live"]
    code, faults, log = script("mishaps.py", "6", *quick)
    assert (code, faults) == (0, []), log


def test_import_demo_enhance_and_train_open_no_socket_and_start_no_telemetry(here):
    if not (number := {"x86_64": 41, "aarch64": 198}.get(platform.machine())):
        pytest.skip("the system call's number is not known")
    (home := here / "home").mkdir()
    hidden = ("ORT_", "XDG_", "CI", "GITHUB_")  # Telemetry may stay quiet on a build server.
    settings = {name: value for name, value in os.environ.items() if not name.startswith(hidden)} | {"HOME": str(home)}

    def guarded(code):
        return subprocess.run([sys.executable, "-c", NO_SOCKETS.format(socket=number) + code], env=settings).returncode

    assert guarded("import socket; socket.socket()") == -31, "the guard must work"
    calls = [
        "demo -o d",
        "enhance d/sparse-view.h5 -o a.tif --uncertainty --preview a.png",
        "train --noisy d/noisy.tif --clean d/restored.tif -o m --patch 32 --epochs 1 --steps-per-epoch 2",
    ]
    assert guarded(f"from lumecho.cli import main\nassert not any(main(call.split()) for call in {calls})") == 0
    left = [str(path) for path in home.rglob("*") if path.is_file()]
    assert [path for path in left if "matplotlib" not in path and "fontconfig" not in path] == []
