"""From a command's options to a recipe."""

from pathlib import Path
from typing import Any

from lumecho.core.errors import InputError
from lumecho.core.presets import PRESETS
from lumecho.core.scans import ChannelData
from lumecho.io.scanner_files import load_scanner
from lumecho.reconstruction.sparse import is_dense
from lumecho.training.objectives import OWN_OBJECTIVES, UNCERTAINTY
from lumecho.training.recipe import PATHS, Data, Recipe
from lumecho.training.unpaired import first_scan

VIEW_TUNING = {"epochs": 10, "steps_per_epoch": 150, "learning_rate": 1.5e-3, "patience": 10}


def _usual(network: str | None, data: Data, fit: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that suit this data, and the shipped model to start from."""
    if network:
        return {"fit": {"epochs": 40, "patience": 15, "objective": OWN_OBJECTIVES.get(network, "relative")}}
    if fit.get("objective") == UNCERTAINTY:
        return {"seed": 1, "fit": {"epochs": 3, "steps_per_epoch": 600, "learning_rate": 2e-3}}
    scanner = load_scanner(data.scanner) if data.scanner else None
    if data.is_unpaired:
        scanner = scan.scanner if isinstance(scan := first_scan(data), ChannelData) else None
        few = scanner is not None and scanner.is_circular and not is_dense(scanner)
        if data.halves == "views" or (few and not data.halves):
            return {"start_from": "sparse-view", "fit": VIEW_TUNING | {"steps_per_epoch": 60, "learning_rate": 3e-4}}
    elif data.scans or (scanner and scanner.is_circular):
        return {"start_from": "sparse-view", "data": {"batch": 1}, "fit": VIEW_TUNING}
    # A noisy target gives a noisy score, and steps that want to be small.
    tuning = (
        {"epochs": 8, "steps_per_epoch": 600, "learning_rate": 6e-4 if scanner is None else 1e-3}
        if data.is_unpaired
        else {"epochs": 25, "patience": 10}
    )
    return {"start_from": "maet" if scanner and scanner.maet else "denoise", "fit": tuning}


def compose(
    path: Path | None,
    top: dict[str, Any],
    *,
    name: str,
    network: str | None,
    options: dict[str, Any],
    **tables: dict[str, Any],
) -> Recipe:
    """Lay a command's settings over a recipe file, or over those that suit a lab's own pairs.

    Without a file or a `network`, a shipped model is fine-tuned: ``sparse-view`` for dense scans or a ring
    or arc to simulate, ``maet`` for a MAET scanner, and otherwise ``denoise``.
    """
    values: dict[str, Any]
    if path is None:
        values = _usual(network, Data.checked(tables.get("data", {}), "the options"), tables.get("fit", {}))
    else:
        values = Recipe.from_toml(path).model_dump(exclude_unset=True)
        for side in set(PATHS) & set(values.get("data", ())):
            if not (side == "scanner" and values["data"][side].lower() in PRESETS):
                values["data"][side] = str(path.parent / values["data"][side])
    if network:
        values |= {"network": {"name": network}, "start_from": None}
    values = {"name": name} | values | top
    if options:
        chosen = values.get("network", {})
        values["network"] = chosen | {"options": chosen.get("options", {}) | options}
    if values.get("start_from") and (network or options):
        raise InputError("a fine-tuned model keeps its network: give --network to train another from scratch")
    for table, changes in tables.items():
        values[table] = values.get(table, {}) | changes
    return Recipe.checked(values, path or "the options")
