import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from truth import echoes, line, rician, spots

from lumecho import ChannelData, Grid, Image, InputError, Live, enhance, load_scanner, read, write
from lumecho.workflows.following import Arrival, arrivals
from lumecho.workflows.live import LiveRun
from lumecho.workflows.processing import Setup

SCANNER = """
sampling_rate_mhz = 40
detectors = {layout = "linear", count = 64, pitch_mm = 0.3}
imaging = {fov_mm = 10, pixel_mm = 0.2}
raw = {samples = 512, header_bytes = 6, reverse_channels = true, interleaved = true}
"""


@pytest.fixture
def frames(rng):
    return np.array([rician(spots((48, 48)), 0.2, rng) for _ in range(8)], "f4")


def raw_frames(count):
    return np.array([1000 * echoes(line(), [(1e-3 * n - 3e-3, 5e-3)], 512) for n in range(count)]).astype("<i2")


@pytest.mark.parametrize("temporal", [False, True])
def test_pushed_frames_equal_their_stack(here, frames, temporal):
    stack, live = Image(frames.reshape(4, 2, 48, 48), axes="TC"), Live(temporal=temporal)
    with pytest.raises(InputError, match="NaN"):
        live.push(stack.values[0] * np.nan)
    np.testing.assert_allclose(
        [live.push(frame) for frame in stack.values], enhance(stack, temporal=temporal), atol=1e-6
    )
    Path("s.toml").write_text(SCANNER)
    data, grid = ChannelData(raw_frames(3), load_scanner("s.toml"), axes="T"), Grid(32, 2e-4, (0, 5e-3))
    live = Live(data.scanner, grid=grid, temporal=temporal)
    np.testing.assert_allclose(
        [live.push(f) for f in data.values], enhance(data, grid=grid, temporal=temporal), atol=1e-2
    )


@pytest.mark.parametrize("temporal", [False, True])
def test_a_slow_display_skips_to_the_newest_and_the_recording_loses_none(here, frames, temporal):
    second, all_in, seen = threading.Event(), threading.Event(), []

    def source():
        for number, frame in enumerate(frames):
            yield Arrival(Image(frame), time.monotonic())
            assert number != 1 or second.wait(60)
        all_in.set()

    def show(scan, restored, status):
        seen.append(next(n for n, frame in enumerate(frames) if np.array_equal(frame, scan)))
        if seen[-1] == 1:
            second.set()
            all_in.wait(60)

    status = LiveRun(source(), threading.Event(), Path("r.tif"), temporal=temporal).run(show)
    assert seen == [0, 1, 7] and (status.skipped, status.recorded) == (5, 8) and "skipped 5" in str(status)
    np.testing.assert_allclose(read("r.tif"), enhance(Image(frames, axes="T"), temporal=temporal), atol=1e-6)


def test_a_bad_frame_ends_the_run_with_those_before_it_saved(here, frames):
    frames[5, 0, 0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        LiveRun((Arrival(Image(f), 0) for f in frames if not time.sleep(0.05)), threading.Event(), Path("r.tif")).run()
    saved = read("r.tif").values.reshape(-1, 48, 48)
    np.testing.assert_allclose(saved, enhance(frames[: len(saved)]), atol=1e-6)


def test_a_half_written_file_waits(here, frames):
    write("whole.tif", frames[1])
    write("in/f1.tif", frames[0])
    Path("in/f2.tif").write_bytes((content := Path("whole.tif").read_bytes())[:5000])
    write("in/f10.tif", frames[2])
    stop = threading.Event()
    coming = arrivals(Path("in"), Setup(), None, stop)
    found = [next(coming).scan]
    threading.Timer(0.6, Path("in/f2.tif").write_bytes, [content]).start()
    found += [next(coming).scan, next(coming).scan]
    write("in/f11.tif", frames[3])
    stop.set()
    np.testing.assert_array_equal([*found, *(arrival.scan for arrival in coming)], frames[:4])


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_growing_raw_file_and_ctrl_c(here):
    Path("s.toml").write_text(SCANNER)
    data = raw_frames(7)
    content = b"header" + data[:, ::-1].swapaxes(1, 2).tobytes()
    Path("g.raw").write_bytes(content[:1000])
    command = [sys.executable, "-m", "lumecho", "live", "g.raw", "--scanner=s.toml", "--output=r.h5", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        watcher = threading.Thread(target=process.stderr.readline)
        watcher.start()
        with Path("g.raw").open("ab", 0) as file:
            for start in range(1000, len(content) - 30_000, 30_000):  # The last frame stays half written.
                file.write(content[start : start + 30_000])
                watcher.join(1.5)
        watcher.join(120)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.read())["recorded"] == 6 and process.wait() == 0
    np.testing.assert_allclose(read("r.h5"), enhance(ChannelData(data[:6], load_scanner("s.toml"))), atol=1e-2)


def test_a_replay_keeps_its_rate_and_wrong_calls_are_refused(cli, frames):
    write("a.tif", Image(frames.reshape(4, 2, 48, 48), axes="TC"))
    times = [arrival.time for arrival in arrivals(Path("a.tif"), Setup(), 50, threading.Event())]
    assert np.diff(times[1:]) == pytest.approx([0.02, 0.02])
    assert cli("live a.tif --rate-hz 50 -o b.tif").code == 0 and read("b.tif").axes == "TC"
    for call, cause in (
        ("a.tif", "--rate-hz"),
        ("a.tif --rate-hz 9 -o c.png", "stack"),
        ("a.tif --rate-hz 9 -o b.tif", "exists"),
    ):
        assert cause in cli(f"live {call}").err
