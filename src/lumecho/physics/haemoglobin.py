"""How strongly blood's two pigments absorb light."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lumecho.core.errors import check_range
from lumecho.core.scans import Array


def extinction(wavelengths: Sequence[float]) -> Array:
    """Return oxy- and deoxyhaemoglobin's molar extinction as (wavelengths, 2), in 1/(cm M)."""
    table, nanometres = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=","), np.multiply(wavelengths, 1e9)
    for value in nanometres.round(6):
        check_range("a wavelength", value, table[0, 0], table[-1, 0], "nm", "Python takes metres")
    return np.stack([np.interp(nanometres, table[:, 0], column) for column in table.T[1:]], 1)
