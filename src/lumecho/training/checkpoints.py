"""Lightning checkpoints as safetensors and JSON: written whole or not at all, and never unpickled."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from lightning.pytorch.plugins import CheckpointIO
from torch import Tensor

from lumecho.io.atomic import atomic


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, Tensor):
        tensors[name := str(len(tensors))] = value.detach().cpu().contiguous().clone()
        return {"tensor": name}
    if isinstance(value, dict):  # As pairs, since JSON would turn whole-number keys into text.
        return {"items": [[key, _pack(item, tensors)] for key, item in value.items()]}
    return [_pack(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _unpack(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    return {key: _unpack(item, tensors) for key, item in value["items"]}


class SafeCheckpoints(CheckpointIO):
    """Stores a checkpoint's tensors as safetensors, with the rest as JSON in that file's header."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        tensors: dict[str, Tensor] = {}
        layout = json.dumps(_pack(checkpoint, tensors))
        with atomic(Path(path)) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, {"layout": layout}))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return dict(_unpack(json.loads(file.metadata()["layout"]), tensors))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
