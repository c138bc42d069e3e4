"""What a file holds, and which models there are."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.scans import AXIS_NAMES, ChannelData
from lumecho.io.reading import open_scan


def describe_file(path: Path, **options: Any) -> dict[str, Any]:
    """Return a file's kind, shape, range, geometry and record. `options` are those of `read`."""
    with open_scan(path, **options) as stream:
        scan, low, high, broken = stream.header, math.inf, -math.inf, 0
        for block in stream.blocks:
            finite = block[np.isfinite(block)]
            broken += block.size - finite.size
            if finite.size:
                low, high = min(low, finite.min().item()), max(high, finite.max().item())
    signals = isinstance(scan, ChannelData)
    facts: dict[str, Any] = {
        "file": str(path),
        "kind": "channel data" if signals else "image",
        "shape": list(scan.shape),
        "axes": [
            *map(AXIS_NAMES.get, scan.axes),
            *(("detector", "sample") if signals else ("row", "column")),
        ],
        "dtype": scan.dtype.name,
        "range": [low, high] if low <= high else None,
        "not_finite": broken,
        "wavelengths_nm": scan.wavelengths and [round(value * 1e9, 3) for value in scan.wavelengths],
    }
    if isinstance(scan, ChannelData):
        scanner = scan.scanner
        radius = scanner.radii.mean()
        pitch = np.hypot(*np.ptp(scanner.positions, axis=0)) / max(len(scanner) - 1, 1)
        facts |= (
            {"layout": "linear", "pitch_mm": pitch * 1e3}
            if scanner.is_linear
            else {"layout": "curved", "radius_mm": radius * 1e3}
        )
        facts |= {
            "sampling_rate_mhz": scanner.sampling_rate / 1e6,
            "sound_speed_m_s": scanner.sound_speed,
            "start_time_us": scanner.start_time * 1e6,
        }
    else:
        facts["pixel_mm"] = scan.grid and [side * 1e3 for side in scan.grid.spacing]
    return facts | {"record": list(scan.record)}


def describe_models() -> list[dict[str, Any]]:
    """Return each shipped model's name, purpose, training data and limits, and then the classical ones."""
    from lumecho.restoration import bundle
    from lumecho.restoration.classical import FILTERS

    shown = {"name", "description", "trained_on", "limits", "parameters"}
    trained = [
        bundle.read_manifest(bundle.find_bundle(name)).model_dump(include=shown) for name in bundle.shipped_names()
    ]
    return trained + [
        {"name": name, "description": kind.description, "strength": kind.default} for name, kind in FILTERS.items()
    ]
