"""From recorded signals to those that are back-projected."""

from functools import lru_cache

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.scanner import Conditioning, Scanner, Transducer
from lumecho.core.scans import Array
from lumecho.physics.transducer import response
from lumecho.reconstruction import interference

_ORDER = 3
_WIENER_NOISE = 0.1  # Deconvolution gains at most 1 / (2 x this).


def condition(frames: Array, scanner: Scanner, *, analytic: bool = False) -> Array:
    """Apply a scanner's `Conditioning` to (frames, detectors, samples), and return float32.

    With `analytic`, each frame becomes two: the real and the imaginary part of its analytic signal.
    """
    steps = scanner.conditioning
    if steps.remove_offset or steps.remove_pickup or steps.repair_channels or steps.blank_until is not None:
        frames = frames.astype(np.float32, order="C")
        for frame in frames:
            _clean(frame, scanner)
    frames = np.asarray(frames, np.float32)
    if not (analytic or steps.band or steps.deconvolve or steps.quadrature):
        return frames

    import scipy.fft

    samples = frames.shape[-1]
    length = scipy.fft.next_fast_len(samples + samples // 4, real=True)
    spectra = scipy.fft.rfft(looped(frames, length))
    filters = _filters(steps, scanner.transducer, length, scanner.sampling_rate)[: 1 + analytic]
    filtered = scipy.fft.irfft(spectra[:, None] * filters[:, None], length, overwrite_x=True)
    return np.ascontiguousarray(filtered[..., :samples]).reshape(-1, *frames.shape[1:])


def looped(signals: Array, length: int) -> Array:
    """Lengthen signals by leading their end smoothly back to their start, so that a transform sees no step."""
    fade = np.sin(np.linspace(0, np.pi / 2, length - signals.shape[-1], dtype=np.float32)) ** 2
    first, last = signals[..., :4].mean(-1, keepdims=True), signals[..., -4:].mean(-1, keepdims=True)
    return np.concatenate([signals, last + (first - last) * fade], -1)


def _clean(frame: Array, scanner: Scanner) -> None:
    steps = scanner.conditioning
    if steps.remove_offset:
        interference.remove_offset(frame)
    if steps.blank_until is not None:
        interference.blank(frame, max(round((steps.blank_until - scanner.start_time) * scanner.sampling_rate), 0))
    if steps.remove_pickup:
        interference.remove_pickup(frame, scanner)
    if steps.repair_channels:
        interference.repair_channels(frame)


@lru_cache(maxsize=8)
def _filters(steps: Conditioning, transducer: Transducer, length: int, rate: float) -> Array:
    """Return the spectra of the filter and of its Hilbert transform."""
    frequencies = np.fft.rfftfreq(length, 1 / rate)
    gain = np.ones(len(frequencies), complex)
    if steps.band:  # As a Butterworth filter run forward and backward.
        low, high = steps.band
        if low:
            gain *= 1 - 1 / (1 + (frequencies / max(low, 1)) ** (2 * _ORDER))
        if high < rate / 2:
            gain /= 1 + (frequencies / high) ** (2 * _ORDER)
    if steps.deconvolve:
        if transducer.impulse_response is None and transducer.center_frequency is None:
            raise InputError("deconvolve needs the transducer's impulse_response or center_frequency")
        measured = response(transducer, length, rate)
        gain *= (1 + _WIENER_NOISE**2) * measured.conj() / (np.abs(measured) ** 2 + _WIENER_NOISE**2)
    hilbert = -1j * np.sign(frequencies)
    gain *= hilbert if steps.quadrature else 1
    return np.array([gain, gain * hilbert], np.complex64)
