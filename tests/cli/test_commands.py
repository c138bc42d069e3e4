import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from truth import brightest, circle, echoes, error, rician, spots

from lumecho import Image, enhance, read, write
from lumecho.core import errors

RING = 'sampling_rate_mhz = 40\ndetectors = {layout = "ring", count = 64, radius_mm = 20}'


def python(script):
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout


def test_enhance_writes_floats_a_preview_and_a_record(cli, rng):
    write("a $b$ ü.mat", noisy := (rician(spots(), 0.2, rng) * 100).astype(np.uint8))
    ran = cli("enhance", "a $b$ ü.mat", "-o", "out.tif", "--preview", "out.png")
    assert ran.code == 0 and "model denoise" in ran.out
    np.testing.assert_array_equal(read("out.tif").values, enhance(noisy), strict=True)
    assert np.ptp(np.asarray(PIL.Image.open("out.png"))) == 255
    facts = json.loads(cli("info out.tif --json").out)
    assert (facts["shape"], facts["record"][0]["model"]) == ([96, 96], "denoise")


def test_a_batch_goes_on_past_bad_files(cli, rng):
    for name in ("f1.PNG", "f2.jpg", "f10.npy"):
        write(f"in/{name}", rng.integers(0, 255, (20, 20), np.uint8))
    Path("in/f3.tif").touch()
    np.save("in/f4.npy", np.full((4, 4), np.nan))
    ran = cli("enhance in -o out")
    assert ran.code == 2 and "f3.tif: the file is empty" in ran.err and "f4.npy: 16 NaN" in ran.err
    assert sorted(path.name for path in Path("out").iterdir()) == ["f1.PNG", "f10.npy", "f2.tif"]
    np.testing.assert_array_equal(
        read("out/f1.PNG").values, np.rint(enhance(read("in/f1.PNG"))).astype("u1"), strict=True
    )
    assert cli("enhance in/f1* in/f2.jpg -o stack.h5").code == 0 and read("stack.h5").shape == (3, 20, 20)


def test_nothing_is_overwritten_unasked_and_an_input_never(cli, rng):
    for name in ("a.png", "b.png", "in/a.png"):
        write(name, rng.random((8, 8)))
    Path("link.png").symlink_to("a.png")
    before = {path: path.read_bytes() for path in Path().glob("*.png")}
    for call, cause in (
        ("a.png -o b.png", "--overwrite"),
        ("a.png -o link.png --overwrite", "never"),
        ("a.png -o . --overwrite", "never"),
        ("a.png -o c.tif --preview a.png --overwrite", "never"),
        ("a.png -o c.png --preview c.png", "both"),
        ("a.png in/a.png -o out", "both"),
    ):
        ran = cli(f"enhance {call}")
        assert ran.code == 2 and cause in ran.err
    assert before == {path: path.read_bytes() for path in Path().glob("*.png")}
    assert cli("enhance a.png -o b.png --overwrite").code == 0


@pytest.mark.parametrize(
    "call",
    [
        "enhance a.npy",
        "enhance missing.tif -o b.tif",
        "enhance a.npy -o b.bmp",
        "enhance a.npy -o b.tif --model best",
        "enhance a.npy -o b.tif --autofocus",
        "enhance a.npy -o b.tif --dtype uint8",
        "reconstruct a.npy -o b.tif",
        "reconstruct a.npy -o b.tif --scanner acousticx",
        "reconstruct a.npy -o b.tif --scanner acousticx --fov-mm wide",
        "simulate a.npy -o b.h5 --scanner 1-ust",
        "evaluate a.npy",
        "exposure --wavelength-nm 300 --pulse-width-ns 5 --rate-hz 10 --duration-s 1",
        "train -o b",
        "frobnicate",
    ],
)
def test_wrong_calls_get_one_line_and_write_nothing(cli, here, call):
    np.save("a.npy", np.full((8, 8), -3.0))
    ran = cli(call)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1) and len(list(here.iterdir())) == 1


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert 'pip install ".[train]"' in cli("train r.toml").err


def test_reconstruct_focuses_and_takes_a_field(cli):
    Path("ring.toml").write_text(RING)
    np.save("s.npy", np.array([echoes(circle(64, 0.02), [(2e-3, -1e-3)], speed=1470)] * 2))
    ran = cli(
        "reconstruct s.npy -o i.tif --scanner ring.toml --autofocus --average 0 --views 32 --fov-mm 10,8 --pixel-mm 0.1"
    )
    assert ran.code == 0 and float(ran.out.split("speed ")[1].split()[0]) == pytest.approx(1470, rel=0.003)
    assert (image := read("i.tif")).shape == (80, 100) and brightest(image) == pytest.approx((2e-3, -1e-3), abs=1e-4)


def test_simulated_signals_describe_themselves(cli):
    Path("ring.toml").write_text(RING)
    pressure = np.zeros((41, 41))
    pressure[10, 25] = 1
    write("p.npy", pressure)
    assert cli("simulate p.npy --scanner ring.toml --pixel-mm 0.2 -o s.h5 --snr-db 30").code == 0
    assert "model sparse-view" in cli("enhance s.h5 s.h5 -o two.tif --preview two.png").out
    assert cli("enhance s.h5 -o i.tif").code == 0
    assert brightest(read("i.tif")) == pytest.approx((1e-3, -2e-3))


def test_simulated_pairs_are_scored_beside_input_and_blank(cli):
    assert (
        cli("simulate --phantom wires,rods --count 2 --scanner acousticx --snr-db -7 --averages 128 -o set").code == 0
    )
    assert cli("enhance set/noisy -o done").code == 0
    means = json.loads(
        cli("evaluate set/noisy --reference set/clean --model denoise --restored done --csv s.csv --json").out
    )["means"]
    assert list(means) == ["input", "blank", "denoise", "done"] and means["denoise"] == means["done"]
    assert means["denoise"]["psnr_db"] > max(means["input"]["psnr_db"], means["blank"]["psnr_db"]) + 3
    assert error(read("set/noisy"), read("set/clean")) > 1 and len(Path("s.csv").read_text().splitlines()) == 9
    table = cli("evaluate set/noisy --signal 60:200,20:230 --background 220:250,0:50").out
    assert "snr_db" in table and "fwhm_x_mm" in table


def test_demo_models_and_exposure(cli):
    demo = json.loads(cli("demo -o d --json").out)
    assert [case["model"] for case in demo["cases"] if case["gain_db"] > 4] == ["denoise", "sparse-view", "maet"]
    assert demo["gain_db"] > 8 and demo["frames_per_second"] > 0 and Path(demo["picture"]).exists()
    assert all(word in cli("models").out for word in ("denoise", "Synthetic", "Limits", "nlm"))
    call = "exposure --wavelength-nm 816 --pulse-width-ns 107 --rate-hz 2000 --duration-s 1.5 --fluence-mj-cm2 0.17"
    assert json.loads(cli(f"{call} --json").out)["margin"] == pytest.approx(0.692 / 0.17, rel=0.01)


def test_help_imports_no_numerics_and_enhance_needs_no_torch_or_network(here):
    write("a.tif", spots())
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from lumecho.cli import main
main(["--help"])
assert "numpy" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert main("enhance a.tif -o b.tif".split()) == 0
print(sorted({"torch", "numba", "matplotlib"} & set(sys.modules)))
"""
    assert python(script).endswith("[]\n")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(("source", "target"), [("npy", "tif"), ("tif", "mat"), ("h5", "npz")])
def test_long_stacks_stream_in_flat_memory(here, source, target):
    write(f"a.{source}", np.broadcast_to(np.float32(1), (1600, 256, 256)))
    script = f"from lumecho.cli import main; main('enhance a.{source} -o b.{target} --model gaussian:0.01'.split())"
    peak = python(f"{script}; print(open('/proc/self/status').read())").split("VmHWM:")[1].split()[0]
    assert 1024 * int(peak) < Path(f"a.{source}").stat().st_size < Path(f"b.{target}").stat().st_size + 2**20
    for path in here.iterdir():
        path.unlink()


def test_a_volumes_preview_is_its_projection(cli, rng, monkeypatch):
    drawn, volumes = [], rng.random((3, 4, 20, 30), np.float32)
    monkeypatch.setattr("lumecho.evaluation.pictures.save_panels", lambda *arguments: drawn.extend(arguments))
    write("v.tif", Image(volumes, axes="TZ"))
    assert cli("enhance v.tif -o r.tif --model gaussian --preview p.png").code == 0 and "projection" in drawn[2]
    np.testing.assert_array_equal(list(drawn[1].values()), [volumes[1].max(0), read("r.tif").values[1].max(0)])
