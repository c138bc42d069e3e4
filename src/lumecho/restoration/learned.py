"""Trained models, run by ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from lumecho.core.machine import usable_cores
from lumecho.restoration.bundle import GRAPH, SURVEY, read_manifest, read_verified
from lumecho.restoration.restorer import TILE, Floats, Restorer
from lumecho.restoration.tiles import tiles

onnxruntime.disable_telemetry_events()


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
        self.manifest = read_manifest(folder)
        self.name, self.stride, self.reach = self.manifest.name, self.manifest.stride, self.manifest.reach
        self.session = _session(read_verified(folder, self.manifest, GRAPH))
        self._survey = (
            _session(read_verified(folder, self.manifest, SURVEY)) if SURVEY in self.manifest.checksums else None
        )
        if self.manifest.network.name != "compact":  # The papers' networks are wide at full resolution.
            self.tile = TILE // 2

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
        restored: Floats = self.session.run(None, given | ({"context": summary[:, 2:]} if self._survey else {}))[0]
        return restored[:, 0]

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "sha256": self.manifest.checksums[GRAPH]}
