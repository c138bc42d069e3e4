"""A bundle's learned noise, applied to clean images."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from lumecho.core.errors import InputError
from lumecho.core.scans import Array, Image, step
from lumecho.core.streams import Stream, hollow
from lumecho.networks.adversaries import seeded
from lumecho.restoration import bundle
from lumecho.restoration.tiles import tiles
from lumecho.training.export import new_generator

_TILE, _OTHER_UNITS = 512, 30


def with_learned_noise(stream: Stream[Image], model: str | Path, seed: int = 0) -> Stream[Image]:
    """Add the noise that a ``dual-gan`` bundle learnt. The images must be in the units of its training pairs."""
    folder = bundle.find_bundle(model)
    manifest = bundle.read_manifest(folder)
    if bundle.GENERATOR not in manifest.checksums:
        raise InputError(f"{model} has no noise generator: train one with --objective dual-gan")
    generator, draws = new_generator(manifest.network).eval(), seeded(seed)
    generator.load_state_dict(safetensors.torch.load(bundle.read_verified(folder, manifest, bundle.GENERATOR)))
    level, peak = generator.units[:2].tolist()

    @torch.no_grad()
    def noisy(frame: Array) -> Array:
        clean = torch.from_numpy(frame.astype(np.float32))[None, None]
        size = float((clean - level).abs().max())
        if size > _OTHER_UNITS * peak or 0 < size < peak / _OTHER_UNITS**2:
            raise InputError(
                f"a frame reaches {size:.3g}, but {manifest.name} learnt from frames that reach {peak:.3g}: "
                "bring them to the same units"
            )
        coloured, result = generator.coloured(clean.shape, draws), torch.empty_like(clean)
        for taken, kept, placed in tiles(frame.shape, _TILE, manifest.stride, manifest.reach):
            result[placed] = generator(clean[taken], coloured[taken])[kept]
        return result[0].numpy()

    header = stream.header
    noted = step("noise", model=manifest.name, sha256=manifest.checksums[bundle.GENERATOR], seed=seed)
    header = header.replace(values=hollow(header.shape, np.float32), record=(*header.record, noted))
    return Stream(header, map(noisy, stream.finite().frames()))
