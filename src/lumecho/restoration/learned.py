"""Trained models, run by ONNX Runtime."""

import io
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from lumecho.core.devices import current_gpu, noted_gpu
from lumecho.core.machine import each_on_a_core, usable_cores
from lumecho.core.scans import Array, Floats, Scan
from lumecho.restoration.bundle import FAMILIAR, GRAPH, SPREAD, SURVEY, read_manifest, read_verified
from lumecho.restoration.familiarity import Familiarity
from lumecho.restoration.restorer import PIXELS_PER_CALL, TILE, Restorer
from lumecho.restoration.tiles import tiles

onnxruntime.disable_telemetry_events()

SPREAD_STRIDE, SPREAD_REACH = 16, 96  # Those of `lumecho.networks.spread`, which needs PyTorch.
CORE_PIXELS, _GPU_PIXELS = 2**18, 2**22  # What one core, and a GPU, take at once of a narrow network.


def _session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = usable_cores()
    # Threads that spin between calls would take the cores from reading and reconstruction.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class BundleRestorer(Restorer):
    """The model in a bundle's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        self.is_calibrated = SPREAD in self.manifest.checksums
        self.name, self.stride, self.reach = self.manifest.name, self.manifest.stride, self.manifest.reach
        self._graph = read_verified(folder, self.manifest, GRAPH)
        self._sessions: dict[str | int, Any] = {}
        self._survey = (
            _session(read_verified(folder, self.manifest, SURVEY)) if SURVEY in self.manifest.checksums else None
        )
        self._is_narrow = self.manifest.network.name == "compact"  # The papers' networks are wide at full resolution.
        self.tile = TILE if self._is_narrow else TILE // 2

    def run(self, given: dict[str, Array]) -> list[Floats]:
        """Run the bundle's graph on the chosen device, or on the cores that this thread may use."""
        where = current_gpu() or usable_cores()
        if where not in self._sessions:
            if isinstance(where, int):
                self._sessions[where] = _session(self._graph)
            else:
                from lumecho.restoration.tensors import TensorSession

                self._sessions[where] = TensorSession(self.folder, where)
        return list(self._sessions[where].run(None, given))

    def frames_at_once(self, pixels: int) -> int:
        if current_gpu():
            return max((_GPU_PIXELS if self._is_narrow else self.tile**2) // pixels, 1)
        return super().frames_at_once(pixels) * (usable_cores() if self._is_narrow and pixels <= CORE_PIXELS else 1)

    def survey(self, frames: Floats, limits: Floats) -> Floats:
        """Add the context of a network with global attention, summed over the whole frame."""
        if self._survey is None:
            return limits
        context = np.zeros(1)
        for taken, kept, _ in tiles(frames.shape, self.tile, 1, 1):
            image = np.ascontiguousarray(frames[:, None][taken])
            counted = np.zeros_like(image)
            counted[kept] = 1
            context = context + self._survey.run(None, {"image": image, "limits": limits, "counted": counted})[0]
        return np.hstack([limits, context]).astype(np.float32)

    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        given = {"image": tiles[:, None], "limits": summary[:, :2]}
        given |= {"context": summary[:, 2:]} if self._survey else {}
        if current_gpu() or not self._is_narrow or len(tiles) < usable_cores() or tiles.size < 2 * PIXELS_PER_CALL:
            return self.run(given)[0][:, 0]
        split = {name: np.array_split(values, usable_cores()) for name, values in given.items()}
        shares = [{name: parts[core] for name, parts in split.items()} for core in range(usable_cores())]
        return np.concatenate([restored[:, 0] for (restored,) in each_on_a_core(self.run, shares)])

    @cached_property
    def _spread(self) -> onnxruntime.InferenceSession:
        return _session(read_verified(self.folder, self.manifest, SPREAD))

    def half_widths(self, plain: Array, restored: Array) -> Floats:
        limits, widths = np.array([[plain.min(), plain.max()]], np.float32), np.empty(plain.shape, np.float32)
        for taken, kept, placed in tiles(plain.shape, TILE, SPREAD_STRIDE, SPREAD_REACH):
            image, result = (np.array(frame[taken], np.float32)[None, None] for frame in (plain, restored))
            (found,) = self._spread.run(None, {"image": image, "limits": limits, "restored": result})
            widths[placed] = found[0, 0][kept]
        return widths

    @cached_property
    def _familiarity(self) -> Familiarity:
        return Familiarity(np.load(io.BytesIO(read_verified(self.folder, self.manifest, FAMILIAR))))

    def unlike_training(self, frame: Scan, plain: Array, restored: Array) -> str | None:
        return self._familiarity.unlike(plain, restored) if self.is_calibrated else None

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "sha256": self.manifest.checksums[GRAPH], **noted_gpu()}
