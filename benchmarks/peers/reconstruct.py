"""Delay-and-sum onto 256 x 256 pixels beside PyMUST and PATATO."""

import numpy as np
import patato
import pymust
from timing import seconds

import lumecho
from lumecho.core import layouts

RATE, SPEED, FIELD = 40e6, 1500.0, 25e-3
GRID = lumecho.Grid(256, FIELD / 255)
LINEAR, RING = layouts.linear(128, 0.315e-3) - (0, 13e-3), layouts.ring(512, 40e-3)


def must_matrix(positions: np.ndarray, samples: int) -> object:
    """PyMUST's matrix, made once and kept in the form that multiplies fastest. It has no ring geometry."""
    settings = pymust.utils.Param(
        fs=RATE, c=SPEED, pitch=0.315e-3, fnumber=0, passive=True, fc=7e6, Nelements=len(positions)
    )
    x, depth = np.meshgrid(GRID.x, GRID.y - positions[0, 1])
    matrix = pymust.dasmtx(
        np.zeros((samples, len(positions)), np.float32), x, depth, np.zeros((1, len(positions))), settings
    )
    return matrix.tocsr().astype(np.float32)


def beside_peers(name: str, positions: np.ndarray, samples: int, frames: int) -> None:
    signals = np.random.default_rng(0).standard_normal((frames, len(positions), samples), np.float32)
    data = lumecho.ChannelData(signals, lumecho.Scanner(positions, RATE, SPEED))
    ours, image = seconds(lambda: lumecho.reconstruct(data, GRID), 15), lumecho.reconstruct(data, GRID).values
    shape = {"n_pixels": (256, 256, 1), "field_of_view": (FIELD, FIELD, 0)}
    geometry, method = np.c_[positions, np.zeros(len(positions))], patato.ReferenceBackprojection(**shape)
    peers = {
        "PATATO": lambda: np.array(
            [method.reconstruct(frame[None], RATE, geometry, **shape, speed_of_sound=SPEED) for frame in signals]
        )
    }
    if positions is LINEAR:
        matrix, columns = must_matrix(positions, samples), np.ascontiguousarray(signals.reshape(frames, -1).T).squeeze()
        peers["PyMUST"] = lambda: (matrix @ columns).T.reshape(-1, 256, 256).swapaxes(1, 2)
    line = f"{name:6} x{frames:<2} lumecho {ours * 1e3:6.1f} ms"
    for peer, call in peers.items():
        theirs, agreement = seconds(call, 3), np.corrcoef(call().ravel(), image.ravel())[0, 1]
        line += f" | {peer} {theirs * 1e3:.1f} ms, {theirs / ours:.1f}x, r {agreement:.3f}"
    print(line)


if __name__ == "__main__":
    for count in (1, 32):
        beside_peers("linear", LINEAR, 1152, count)
        beside_peers("ring", RING, 2030, count)
