"""A bundle's network in PyTorch: for a GPU, for saliency and for training it further."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from lumecho.core.scans import Array
from lumecho.networks.normalisation import Normalised
from lumecho.networks.refining import Refiner
from lumecho.networks.registry import REFINER, create, create_refiner
from lumecho.physics.tensors import on_gpu
from lumecho.restoration import bundle

Model = Normalised | Refiner


def new_model(network: bundle.NetworkChoice, normalisation: str = "frame-range") -> Model:
    """Return an untrained model."""
    if network.name == REFINER:
        return create_refiner(**network.options)
    return Normalised(create(network.name, **network.options), normalisation)


def stored_part(model: Model) -> nn.Module:
    """Return the module whose weights a bundle holds."""
    return model.network if isinstance(model, Normalised) else model


def load_model(model: str | Path) -> Model:
    """Return the PyTorch model of a shipped name or a bundle's path."""
    folder = bundle.find_bundle(model)
    manifest = bundle.read_manifest(folder)
    loaded = new_model(manifest.network, manifest.normalisation)
    stored_part(loaded).load_state_dict(safetensors.torch.load(bundle.read_verified(folder, manifest, bundle.WEIGHTS)))
    return loaded.eval()


class TensorSession:
    """Runs the module that a bundle's graph was exported from, as ONNX Runtime's session runs the graph."""

    def __init__(self, folder: Path, gpu: str) -> None:
        with torch.random.fork_rng(devices=[]):  # Building a network draws weights, and the caller may have seeded.
            self.model = load_model(folder).to(gpu)

    @torch.inference_mode()
    def run(self, names: None, given: Mapping[str, Array]) -> list[Array]:
        # By default cuDNN rounds a convolution's inputs to 11 bits, which would bury faint targets beside bright ones.
        convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        usual, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
        try:
            results = self.model(**{name: on_gpu(values) for name, values in given.items()})
        finally:
            convolutions.fp32_precision = usual
        return [result.contiguous().cpu().numpy() for result in (results if isinstance(results, tuple) else [results])]
