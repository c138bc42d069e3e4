"""Trained models, run by ONNX Runtime."""

from pathlib import Path
from typing import Any

import onnxruntime

from lumecho.core.machine import usable_cores
from lumecho.restoration.bundle import GRAPH, read_manifest, read_verified
from lumecho.restoration.restorer import Floats, Restorer

onnxruntime.disable_telemetry_events()


class BundleRestorer(Restorer):
    """The model in a bundle's folder."""

    def __init__(self, folder: Path) -> None:
        self.manifest = read_manifest(folder)
        self.name, self.stride, self.reach = self.manifest.name, self.manifest.stride, self.manifest.reach
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = usable_cores()
        # Threads that spin between calls would take the cores from reading and reconstruction.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph = read_verified(folder, self.manifest, GRAPH)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def restore_tiles(self, tiles: Floats, summary: Floats) -> Floats:
        restored: Floats = self._session.run(None, {"image": tiles[:, None], "limits": summary})[0]
        return restored[:, 0]

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "sha256": self.manifest.checksums[GRAPH]}
