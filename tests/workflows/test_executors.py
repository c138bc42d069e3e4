import csv
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from truth import rician, spots

from lumecho import read, write
from lumecho.workflows import simulating

STUDY = """
title = "Small"
data.rods = { phantoms = ["rods"], snr_db = 10 }
experiments = [{ name = "a", networks = ["unet-1"], train = "rods", tests = ["rods"] }]
[scales.smoke]
folds = 3
width = 4
pixels = 32
train_pairs = 6
patch = 32
batch = 2
fit = { epochs = 4, steps_per_epoch = 10 }
"""


@pytest.fixture
def inputs(here, rng):
    for number in range(12):
        write(f"in/{number}.tif", rician(spots((400, 400)), 0.2, rng).astype("f4"))


def test_a_rerun_skips_finished_work_but_not_other_work(cli, inputs):
    Path("in/3.tif").write_bytes(b"")
    assert "3.tif: the file is empty" in cli("enhance in -o out --jobs 2").err
    write("in/3.tif", spots(), overwrite=True)
    again = cli("enhance in -o out --json")
    assert again.code == 0 and [job["skipped"] for job in json.loads(again.out)] == [n != 3 for n in range(12)]
    cli("enhance in/7.tif -o alone.tif")
    np.testing.assert_allclose(read("out/7.tif"), read("alone.tif"), atol=1e-5)
    write("in/7.tif", spots(), overwrite=True)
    assert (
        cli("enhance in -o out").err.count("exists") == 1
        and cli("enhance in -o out --model tv").err.count("exists") == 12
    )


def test_a_stopped_simulation_goes_on(cli, monkeypatch):
    call, made, pair = "simulate --phantom gel --scanner maet --snr-db 9 --count 4", [], simulating.Acquisition.pair

    def stopping(*arguments):
        if len(made) == 2:
            made.append(None)
            raise OSError("stopped")
        made.append(arguments[-1])
        return pair(*arguments)

    assert cli(f"{call} -o whole --jobs 2").code == 0
    monkeypatch.setattr(simulating.Acquisition, "pair", stopping)
    assert cli(f"{call} -o broken").code == 1 and not Path("broken").exists()
    assert "other settings" in cli(f"{call} --seed 1 -o broken").err
    assert [cli(f"{call} -o broken").code for _ in range(2)] == [0, 0] and made == [0, 1, None, 2, 3]
    np.testing.assert_allclose(read("broken/noisy"), read("whole/noisy"), atol=1e-11)


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and three single-process workers on loopback, in a folder of their own."""
    folder = tmp_path_factory.mktemp("cluster")
    dask, env = [sys.executable, "-m", "dask"], os.environ | {"OMP_NUM_THREADS": "1"}
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        "s.json",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([*dask, *arguments, *common], cwd=folder, env=env, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        start("scheduler", "--port", "0")
        while not (folder / "s.json").exists() or not (folder / "s.json").read_text().endswith("}"):
            assert started[0].poll() is None
            time.sleep(0.1)
        yield (
            json.loads((folder / "s.json").read_text())["address"],
            lambda: start("worker", "--no-nanny", "--nthreads", "1"),
        )
    finally:
        for process in started:
            process.kill()
            process.wait()


def kill_when(process, seen):
    def watch():
        while not seen() and process.poll() is None:
            time.sleep(0.005)
        process.kill()

    threading.Thread(target=watch, daemon=True).start()


def test_a_cluster_gives_the_local_results_though_workers_are_killed(cli, inputs, cluster):
    from distributed import Client

    address, worker = cluster
    Path("s.toml").write_text(STUDY)
    first, second = worker(), worker()
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        kill_when(first, lambda: len(list(Path("there").glob("*.tif"))) >= 2)
        assert cli(f"enhance in -o there --scheduler {address}").code == cli("enhance in -o local").code == 0
        assert first.wait(10) != 0
        np.testing.assert_allclose(read("there"), read("local"), atol=1e-5)
        worker()
        client.wait_for_workers(2)
    kill_when(
        second, lambda: len(list(Path("a/runs").glob("*.training"))) >= 2 or any(Path("a/runs").glob("*/model.onnx"))
    )
    assert cli(f"study s.toml --scale smoke -o a --scheduler {address}").code == 0 and second.wait(10) != 0
    assert cli("study s.toml --scale smoke -o b").code == 0
    there, local = (
        [float(row["psnr_db"]) for row in csv.DictReader(Path(f, "scores.csv").read_text("utf-8-sig").splitlines())]
        for f in "ab"
    )
    assert there == pytest.approx(local, abs=0.05) and len(there) == 18
