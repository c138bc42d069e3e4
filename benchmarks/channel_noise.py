"""What `enhance` gains on measured channel data with white noise added, against the same frames without.

python benchmarks/channel_noise.py FILE SCANNER
"""

import sys

import numpy as np

import lumecho
from lumecho.evaluation.metrics import reference_scores
from lumecho.physics.simulation import with_noise

if __name__ == "__main__":
    data = lumecho.read(sys.argv[1], scanner=sys.argv[2])
    references = lumecho.reconstruct(data).values
    references = references.reshape(-1, *references.shape[-2:])
    for snr in (30, 20, 15, 10):
        noisy = with_noise(data, snr, seed=0)
        for name, images in (
            ("blank", 0 * references),
            ("reconstruct", lumecho.reconstruct(noisy)),
            ("enhance", lumecho.enhance(noisy)),
        ):
            frames = np.asarray(images).reshape(references.shape)
            psnr, _, r, _ = np.mean(
                [list(reference_scores(*pair).values()) for pair in zip(frames, references, strict=True)], 0
            )
            print(f"{snr} dB  {name:12} PSNR {psnr:.1f} dB  r {r:.3f}")
