"""From PyTorch models to bundles."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lumecho.core.version import __version__
from lumecho.io.atomic import atomic
from lumecho.networks.adversaries import Generator
from lumecho.networks.base import stored_values
from lumecho.networks.normalisation import Normalised, frame_range
from lumecho.networks.refining import Refiner
from lumecho.networks.registry import create
from lumecho.restoration import bundle
from lumecho.restoration.tensors import Model, stored_part
from lumecho.training.recipe import Recipe


def new_generator(network: bundle.NetworkChoice) -> Generator:
    """Return an untrained noise generator with this backbone."""
    return Generator(create(network.name, 2, **network.options, **({"sign": 1} if network.name == "aru" else {})))


class _Survey(nn.Module):
    def __init__(self, model: Normalised) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, limits: Tensor, counted: Tensor) -> Tensor:
        return self.model.network.context(self.model.unit(image, limits), counted)


def _graphs(model: Model) -> dict[str, bytes]:
    """Return a bundle's ONNX files: a `Refiner`'s one round, or an image model and perhaps its first pass."""
    if isinstance(model, Refiner):
        given = {name: torch.zeros(1, count, 64, 96) for name, count in (("planes", 12), ("estimate", 2), ("shown", 4))}
        given["memory"] = torch.zeros(1, model.remembered, 32, 48)
        return {bundle.GRAPH: to_onnx(model, given, ["next_estimate", "next_memory"])}
    image = torch.linspace(0, 1, 2 * 70 * 90).reshape(2, 1, 70, 90)
    given, graphs = {"image": image, "limits": frame_range(image)}, {}
    if model.network.is_global:
        surveyed = given | {"counted": torch.ones_like(image)}
        graphs[bundle.SURVEY] = to_onnx(_Survey(model), surveyed, ["context"])
        given["context"] = _Survey(model)(**surveyed).detach()
    return graphs | {bundle.GRAPH: to_onnx(model, given, ["restored"])}


def to_onnx(model: nn.Module, given: dict[str, Tensor], outputs: list[str]) -> bytes:
    """Return a graph for inputs like those `given`, of any rows and columns, and any batch if theirs is over 1."""
    shapes = [
        dict.fromkeys([0] * (len(values) > 1) + [2, 3] * (values.ndim == 4), torch.export.Dim.DYNAMIC)
        for values in given.values()
    ]
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(),
            tuple(given.values()),
            input_names=list(given),
            output_names=outputs,
            dynamic_shapes=tuple(shapes),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with the paths of whoever trained the model.
    return bytes(proto.SerializeToString())


def save_bundle(
    folder: Path,
    model: Model,
    recipe: Recipe,
    extras: Mapping[str, bytes] | None = None,
    *,
    setback: float = 0,
    generator: Generator | None = None,
    on_parts: bool = False,
) -> None:
    """Write `model` as a bundle that `enhance` can use, with `extras` as further files."""
    model = model.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    files = {bundle.WEIGHTS: safetensors.torch.save(stored_part(model).state_dict())} | _graphs(model)
    if generator is not None:
        files[bundle.GENERATOR] = safetensors.torch.save(
            {name: values.cpu().contiguous() for name, values in generator.state_dict().items()}
        )
    use: dict[str, Any]
    if isinstance(model, Refiner):
        views = bundle.ViewSettings(rounds=model.rounds, memory=model.remembered, setback_m=setback)
        use = {"normalisation": "streak-level", "stride": 16, "reach": 0, "views": views}
    else:
        use = {"normalisation": model.kind, "stride": model.network.stride, "reach": model.network.reach}
    manifest = bundle.Manifest(
        lumecho_version=__version__,
        name=recipe.name,
        description=recipe.description,
        trained_on=recipe.trained_on,
        limits=recipe.limits,
        network=recipe.network,
        parameters=stored_values(model),
        **use,
        on_parts=on_parts or None,
        recipe=recipe.without_folders().model_dump(mode="json", exclude_none=True),
        checksums={name: bundle.checksum(content) for name, content in files.items()},
    )
    _write(folder, manifest, files | dict(extras or {}))


def copy_bundle(folder: Path, model: str | Path, added: Mapping[str, bytes], **changes: Any) -> None:
    """Write a bundle again with its model untouched, and with further files and `changes` to its manifest."""
    source = bundle.find_bundle(model)
    manifest = bundle.read_manifest(source)
    files = {name: bundle.read_verified(source, manifest, name) for name in bundle.FILES & set(manifest.checksums)}
    files |= added
    checksums = {name: bundle.checksum(content) for name, content in sorted(files.items())}
    files |= {
        name: (source / name).read_bytes() for name in (bundle.HISTORY, bundle.CURVES) if (source / name).exists()
    }
    _write(folder, manifest.model_copy(update={"checksums": checksums, **changes}), files)


def _write(folder: Path, manifest: bundle.Manifest, files: dict[str, bytes]) -> None:
    described = (manifest.model_dump_json(indent=2, exclude_none=True) + "\n").encode()
    with atomic(folder) as draft:
        draft.mkdir()
        for name, content in (files | {bundle.MANIFEST: described}).items():
            (draft / name).write_bytes(content)
