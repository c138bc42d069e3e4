"""How the learning rate changes during a run."""

import math
from collections.abc import Mapping, Sequence

from lumecho.training.objectives import ADVERSARIAL
from lumecho.training.recipe import Fit


def rate_share(fit: Fit, step: float, steps: float, history: Sequence[Mapping[str, float]]) -> float:
    """Return the share of the learning rate at one of so many steps. It keeps no state, so runs resume."""
    if fit.objective in ADVERSARIAL:  # Each stage has the whole schedule.
        first = steps * (1 - fit.retrain)
        step, steps = (step, first) if step < first or not fit.retrain else (step - first, steps - first)
    if fit.schedule == "trapezoid":
        return min((step + 1) / min(100, 0.1 * steps), 1, max(1 - step / steps, 0) / 0.7)
    if fit.schedule == "halving":  # Every 10 of 70 epochs.
        return float(0.5 ** (7 * step // steps))
    share, best, waited = 1.0, math.inf, 0
    for row in history if fit.schedule == "plateau" else ():
        loss = row["training" if math.isnan(row["validation"]) else "validation"]
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited >= max(fit.epochs // 20, 1):
            share, waited = share / 2, 0
    return share
