"""The GPU's code against the CPU's. Without a GPU, the same PyTorch code runs on the CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from truth import circle, delayed, echoes, error, line, rician, spots

from lumecho import (
    ChannelData,
    Grid,
    Image,
    InputError,
    Scanner,
    Transducer,
    enhance,
    read,
    reconstruct,
    simulate,
    write,
)
from lumecho.core import devices
from lumecho.core.presets import with_defaults
from lumecho.physics import kernels, tensors
from lumecho.restoration import learned

GRID = Grid((40, 51), 1e-4, (0, 8e-3))


def pretend(monkeypatch, name):
    monkeypatch.setattr(devices, "choose_gpu", lambda device, seconds: name if device == "cuda" else None)


@pytest.fixture
def both(monkeypatch):
    """Return a call's results on the GPU, where no compiled loop or ONNX graph may run, and on the CPU."""
    if not torch.cuda.is_available():
        pretend(monkeypatch, "cpu")
    monkeypatch.setattr(tensors, "_AT_ONCE", 2**16)

    def run(call, *arguments, **options):
        expected = call(*arguments, **options, device="cpu")
        with monkeypatch.context() as forbidden:
            forbidden.delattr(kernels, "in_parallel")
            forbidden.delattr(learned.onnxruntime.InferenceSession.__base__, "run")
            return call(*arguments, **options, device="cuda"), expected

    return run


def test_delay_and_sum_is_the_interpolated_mean(both, rng):
    scanner, signals = Scanner(line(9), 40e6, start_time=4e-6), rng.standard_normal((3, 9, 90))
    signals[..., [0, -1]] = 0
    found, _ = both(reconstruct, ChannelData(signals, scanner), GRID)
    assert error(found, [delayed(frame, scanner, GRID).mean(0) for frame in signals]) < 1e-3


@pytest.mark.parametrize("method", ["das", "ubp", "cf", "dmas", "model"])
def test_every_method_agrees(both, method):
    data = ChannelData(echoes(line(24), [(1e-3, 8e-3)], 400), with_defaults(Scanner(line(24), 40e6)))
    found, expected = both(reconstruct, data, GRID, method, **({"iterations": 3} if method == "model" else {}))
    assert error(found, expected) < 1e-3 and "device" in found.record[-1] and "device" not in expected.record[-1]


def test_simulation_agrees(both):
    scanner = Scanner(line(12), 40e6, transducer=Transducer(center_frequency=3e6, width=0.3e-3))
    assert error(*both(simulate, Image(spots(GRID.shape), GRID), scanner)) < 1e-3


def test_the_shipped_models_agree(both, rng):
    frames = np.array([rician(spots((70, 45)), level, rng) for level in (0.1, 0.3)])
    assert error(*both(enhance, frames)) < 1e-4 and error(*both(enhance, frames, tile=32)) < 1e-4
    ring = ChannelData(echoes(circle(24, 0.02), [(1e-3, 0), (0, -2e-3)]), Scanner(circle(24, 0.02), 40e6))
    assert error(*both(enhance, ring, grid=Grid(64, 1e-4))) < 1e-3


@pytest.mark.parametrize("call", ["das", "cf", "simulate", "enhance"])
def test_no_tensor_is_left_on_the_host(monkeypatch, call):
    """Tensors on the meta device refuse to mix with the CPU's, as a GPU's do. Only the last copy back may fail."""
    pretend(monkeypatch, "meta")
    scanner, image = with_defaults(Scanner(line(8), 40e6)), Image(spots(GRID.shape), GRID)
    with pytest.raises(NotImplementedError, match="copy out of meta"):
        if call in ("das", "cf"):
            reconstruct(ChannelData(np.ones((8, 400)), scanner), GRID, call, device="cuda")
        elif call == "simulate":
            simulate(image, scanner, device="cuda")
        else:
            enhance(image, device="cuda")


def test_auto_takes_a_gpu_only_for_long_work(monkeypatch):
    for gpus, seconds, chosen in ((1, 0.1, None), (1, 600, "cuda"), (0, 600, None)):
        monkeypatch.setattr(devices, "_gpus", lambda count=gpus: count)
        assert devices.choose_gpu("auto", seconds) == chosen and devices.choose_gpu("cpu", seconds) is None
    for device, cause in (("cuda", "finds 0 usable"), ("gpu", "unknown device")):
        with pytest.raises(InputError, match=cause):
            enhance(spots(), device=device)


def test_the_commands_take_a_device(cli, both):
    write("p.tif", Image(spots(GRID.shape), GRID))
    Path("s.toml").write_text('sampling_rate_mhz = 40\ndetectors = {layout = "linear", count = 16, pitch_mm = 0.3}')

    def chain(device):
        for call in ("simulate p.tif --scanner s.toml -o s.h5", "reconstruct s.h5 -o r.tif", "enhance r.tif -o e.tif"):
            assert cli(f"{call} --device {device} --overwrite").code == 0
        return read("e.tif")

    found, expected = both(chain)
    assert error(found, expected) < 1e-3 and all("device" in entry for entry in found.record)


def test_training_refuses_a_gpu_that_is_not_there(cli):
    ran = cli("train --scanner acousticx -o m --device cuda:99")
    assert ran.code == 2 and "usable CUDA GPUs" in ran.err
