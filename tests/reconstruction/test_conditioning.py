import numpy as np
import pytest
import scipy.signal
from truth import circle, echoes, error, line

from lumecho import ChannelData, Conditioning, Grid, Scanner, Transducer, reconstruct
from lumecho.core.presets import with_defaults
from lumecho.reconstruction.conditioning import condition

SAMPLES = np.arange(1024)


@pytest.mark.parametrize("fault", ["offset", "spike", "pickup", "dead", "noisy", "all"])
@pytest.mark.parametrize(
    ("positions", "grid"), [(line(96), Grid(128, 1.5e-4, (0, 0.01))), (circle(128, 0.02), Grid(128, 2e-4))]
)
def test_faults_leave_no_mark_by_default(rng, fault, positions, grid):
    count = len(positions)
    clean = echoes(positions, [(1e-3, 9e-3), (-4e-3, 12e-3)], frequency=2e6) + 0.01 * rng.standard_normal((count, 1024))
    broken = clean.copy()
    if fault in ("offset", "all"):
        broken += rng.normal(500, 50, (count, 1))
    if fault in ("spike", "all"):
        broken[:, 5:9] += rng.normal(0, 100, (count, 4))
    if fault in ("pickup", "all"):
        broken += rng.uniform(0.5, 1.5, (count, 1)) * 5 * np.sin(SAMPLES * 0.7) * np.exp(-SAMPLES / 35)
    if fault in ("dead", "all"):
        broken[[20, 61]] = 2047
    if fault in ("noisy", "all"):
        broken[40] += 20 * rng.standard_normal(1024)
    scanner = with_defaults(Scanner(positions, 40e6))
    expected, image = (reconstruct(ChannelData(signals, scanner), grid).values for signals in (clean, broken))
    assert np.abs(image - expected).max() < 0.05 * expected.max()


def test_flat_skin_is_not_taken_for_pickup(rng):
    skin = np.tile(echoes(np.zeros((1, 2)), [(0, 3e-3)]), (64, 1)) + 0.01 * rng.standard_normal((64, 1024))
    skin += 0.5 * np.sin(SAMPLES * 0.7) * (SAMPLES < 20)
    kept = condition(skin[None], Scanner(line(), 40e6, conditioning=Conditioning.standard()))[0]
    np.testing.assert_allclose(kept[:, 80], 1, atol=0.05)


def test_sound_channels_are_left_alone():
    signals = echoes(circle(16, 0.02), [(5e-3, 0)]) * np.linspace(0.3, 1, 16)[:, None]
    scanner = Scanner(circle(16, 0.02), 40e6, conditioning=Conditioning.standard())
    np.testing.assert_allclose(condition(signals[None], scanner)[0], signals, atol=1e-6)


def test_the_band_pass_is_a_zero_phase_butterworth():
    signals = echoes(line(4), [(0, 0.02)], rate=200e6, samples=6000, frequency=2e6)
    expected = signals
    for corner, kind in ((1e6, "high"), (3e6, "low")):
        expected = scipy.signal.sosfiltfilt(scipy.signal.butter(3, corner, kind, fs=200e6, output="sos"), expected)
    scanner = Scanner(line(4), 200e6, conditioning=Conditioning(band=(1e6, 3e6)))
    assert error(condition(signals[None], scanner)[0], expected) < 2e-3


def test_a_measured_response_is_undone():
    signals, impulse = echoes(line(4), [(0, 0.02)]), np.r_[np.zeros(7), 1, -0.4, 0.1, 0]
    heard = scipy.signal.convolve(signals, impulse[None], "same") / np.abs(np.fft.rfft(impulse, 512)).max()
    scanner = Scanner(
        line(4), 40e6, transducer=Transducer(impulse_response=impulse), conditioning=Conditioning(deconvolve=True)
    )
    assert error(heard, signals) > 0.5 and error(condition(heard[None], scanner)[0], signals) < 0.05


def test_pulse_energy_is_evened_out_and_the_input_is_untouched():
    signals = (echoes(line(), [(0, 0.01)]) * np.array([1, 3])[:, None, None] + 5).astype(np.float32)
    before = signals.copy()
    images = reconstruct(ChannelData(signals, with_defaults(Scanner(line(), 40e6)), pulse_energy=[1, 3])).values
    assert error(images[0], images[1]) < 1e-3
    np.testing.assert_array_equal(signals, before)
