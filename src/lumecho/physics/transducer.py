"""A transducer's frequency response, and its flat face as a set of points."""

import math

import numpy as np

from lumecho.core.scanner import Scanner, Transducer
from lumecho.core.scans import Array


def response(transducer: Transducer, length: int, sampling_rate: float) -> Array:
    """Return the response at ``rfftfreq(length, 1 / sampling_rate)``, with a peak of 1."""
    frequencies = np.fft.rfftfreq(length, 1 / sampling_rate)
    if transducer.impulse_response is not None:
        impulse = np.array(transducer.impulse_response)
        wrapped = np.bincount((np.arange(len(impulse)) - len(impulse) // 2) % length, impulse, length)
        spectrum = np.fft.rfft(wrapped)
        return np.asarray(spectrum / np.abs(spectrum).max())
    if transducer.center_frequency is None:
        return np.ones(len(frequencies))
    return np.exp2(-4 * ((frequencies / transducer.center_frequency - 1) / transducer.bandwidth) ** 2)


def face(scanner: Scanner, phase: float, *, roughly: bool = False) -> tuple[Array, Array]:
    """Return points (nodes, detectors, 2) and weights (nodes) that average over each element's width.

    They are Gauss-Legendre nodes, enough for a wave whose phase changes by `phase` radians from one
    edge of the element to the other. `roughly` leaves out those that only the shortest waves need.
    """
    if not scanner.transducer.width:
        return scanner.positions[None], np.ones(1)
    spare = 0 if roughly else 1.5 * phase ** (1 / 3)
    nodes, weights = np.polynomial.legendre.leggauss(math.ceil(phase / 4 + spare) + 1)
    along = scanner.normals[:, ::-1] * (1, -1) * scanner.transducer.width / 2
    return scanner.positions + nodes[:, None, None] * along, weights / 2


def setback(scanner: Scanner) -> float:
    """Return how far behind a flat element a point detector would hear the same wave fronts: its near field."""
    element = scanner.transducer
    frequency = element.center_frequency or scanner.sampling_rate / 10
    return min(element.width**2 * frequency / scanner.sound_speed / 4, 0.3)


def set_back(scanner: Scanner, distance: float) -> Scanner:
    """Return the scanner with its detectors moved back by `distance`, and its record made to start as much later."""
    if not distance:
        return scanner
    positions = scanner.positions - distance * scanner.normals
    return scanner.replace(positions=positions, start_time=scanner.start_time + distance / scanner.sound_speed)
