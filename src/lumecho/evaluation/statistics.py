"""Paired tests between methods, corrected for their number."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def paired_p(first: ArrayLike, second: ArrayLike) -> float:
    """Wilcoxon's two-sided signed-rank test. Scores of images are seldom normally distributed."""
    from scipy.stats import wilcoxon

    with np.errstate(invalid="ignore"):
        differences = np.nan_to_num(np.subtract(first, second))
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment: the chance of any false finding in the family stays under the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(value) for value in np.minimum(adjusted, 1)]
