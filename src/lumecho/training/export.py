"""Between PyTorch models and bundles."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch

from lumecho.core.version import __version__
from lumecho.io.atomic import atomic
from lumecho.networks.normalisation import Normalised, frame_range
from lumecho.networks.registry import create
from lumecho.restoration import bundle
from lumecho.training.recipe import Recipe


def to_onnx(model: Normalised) -> bytes:
    """Return a graph from ``image`` (batch, 1, rows, columns) and ``limits`` (batch, 2) to ``restored``."""
    image = torch.linspace(0, 1, 2 * 70 * 90).reshape(2, 1, 70, 90)
    free = torch.export.Dim.DYNAMIC
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(),
            (image, frame_range(image)),
            input_names=["image", "limits"],
            output_names=["restored"],
            dynamic_shapes=({0: free, 2: free, 3: free}, {0: free}),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with the paths of whoever trained the model.
    return bytes(proto.SerializeToString())


def save_bundle(folder: Path, model: Normalised, recipe: Recipe, extras: Mapping[str, bytes] | None = None) -> None:
    """Write `model` as a bundle that `enhance` can use, with `extras` as further files."""
    model = model.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    files = {bundle.WEIGHTS: safetensors.torch.save(model.network.state_dict()), bundle.GRAPH: to_onnx(model)}
    manifest = bundle.Manifest(
        lumecho_version=__version__,
        name=recipe.name,
        description=recipe.description,
        trained_on=recipe.trained_on,
        limits=recipe.limits,
        network=recipe.network,
        parameters=model.network.stored_values(),
        stride=model.network.stride,
        reach=model.network.reach,
        recipe=recipe.without_folders().model_dump(mode="json", exclude_none=True),
        checksums={name: bundle.checksum(content) for name, content in files.items()},
    )
    files[bundle.MANIFEST] = (manifest.model_dump_json(indent=2) + "\n").encode()
    with atomic(folder) as draft:
        draft.mkdir()
        for name, content in (files | dict(extras or {})).items():
            (draft / name).write_bytes(content)


def load_model(model: str | Path) -> Normalised:
    """Return the PyTorch model of a shipped name or a bundle's path."""
    folder = bundle.find_bundle(model)
    manifest = bundle.read_manifest(folder)
    network = create(manifest.network.name, **manifest.network.options)
    network.load_state_dict(safetensors.torch.load(bundle.read_verified(folder, manifest, bundle.WEIGHTS)))
    return Normalised(network).eval()
