"""How many pixels the shipped models' 90% intervals cover, on simulated scans that no training has seen."""

import sys

import numpy as np

import lumecho
from lumecho.reconstruction.evidence import dense_image, picture_phase
from lumecho.reconstruction.sparse import is_dense
from lumecho.restoration.bundle import find_bundle, read_manifest
from lumecho.synthesis.rings import random_scan, random_sinogram
from lumecho.training.calibration import STRUCTURE
from lumecho.training.datasets import SyntheticBatches

FRAMES, RING_SCANS = 2400, 120


def scans(model: str) -> list[tuple[lumecho.Image | lumecho.ChannelData, np.ndarray, lumecho.Grid | None]]:
    manifest = read_manifest(find_bundle(model))
    if manifest.views:
        rng, found = np.random.default_rng(77), []
        for _ in range(RING_SCANS):
            scan = random_scan(rng, random_sinogram(rng), random_sinogram(rng), 192, (12, 200))
            truth = dense_image(scan.dense_signals, scan.dense_scanner, scan.grid)
            # Only signals whose phase leaves a picture to see, and that the model does not pass unchanged.
            if abs(picture_phase(truth).real) > 0.5 and not is_dense(scan.scanner):
                found.append((lumecho.ChannelData(scan.signals, scan.scanner), truth.real, scan.grid))
        return found
    batch = SyntheticBatches({0: manifest.calibration["data"]["mix"]}, size=FRAMES, patch=128, seed=77)[0]
    return [(lumecho.Image(a[0].numpy()), b[0].numpy(), None) for a, b in zip(batch.noisy, batch.clean, strict=True)]


for model in sys.argv[1:] or ("denoise", "sparse-view", "destreak", "maet"):
    covered, structure = [], []
    for scan, truth, grid in scans(model):
        error = np.abs(lumecho.enhance(scan, model, grid).values - truth)
        covered.append((error <= lumecho.uncertainty(scan, model, grid).values).ravel())
        structure.append((np.abs(truth) > STRUCTURE * np.abs(truth).max()).ravel())
    inside, on = np.concatenate(covered), np.concatenate(structure)
    print(f"{model}: {inside[on].mean():.1%} of structure, {inside[~on].mean():.1%} of background")
