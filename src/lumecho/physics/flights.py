"""The arithmetic between a pixel and a detector, written once for the CPU's vectors and the GPU's tensors."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

Values = Any
COHERENCE_SUMS = 7
_EDGE = {"none": 1.0, "hamming": 0.08, "hann": 0.0}


class Aperture(NamedTuple):
    """How detectors are weighted: see `Imaging`. `by_angle` adds the angle that each fills."""

    f_number: float = 0.0
    edge: float = 1.0
    by_angle: bool = False

    @classmethod
    def of(cls, f_number: float, apodisation: str, *, by_angle: bool = False) -> "Aperture | None":
        """Return the aperture, or None if all detectors weigh the same."""
        aperture = cls(float(f_number), _EDGE[apodisation], by_angle)
        return None if aperture == cls() else aperture


class Ranges(NamedTuple):
    """Sample k of a signal belongs to the distance ``start + k * step``, in metres."""

    start: float
    step: float


def formulas(do: ModuleType) -> tuple[Callable[..., Any], ...]:
    """Return the formulas, in the operations of the module `do`. Lengths are in samples."""

    def distance(dx: Values, dy: Values) -> Values:
        return do.sqrt(dx * dx + dy * dy)

    def flight(length: Values, start: float, samples: int) -> tuple[Values, Values, Values]:
        """Return the sample before each time of flight, and the shares of that sample and the next."""
        at = length - start
        held = do.minimum(do.maximum(at, 0), samples - 1)
        whole = do.minimum(do.floor(held), samples - 2)
        inside = do.if_equal(at, held, 1, 0)
        late = (held - whole) * inside
        return whole, inside - late, late

    def weight(dx: Values, dy: Values, normal_x: Values, normal_y: Values, aperture: Aperture) -> Values:
        ahead, aside = dx * normal_x + dy * normal_y, dx * normal_y - dy * normal_x
        squared = dx * dx + dy * dy + 1e-6
        # u is the square of the place in the aperture, from 0 on the axis to 1 at the edge.
        if aperture.f_number > 0:
            u = aside * aside * (4 * aperture.f_number**2) / (ahead * ahead + 1e-6)
        else:
            u = aside * aside / squared
        cosine = (1 - u) * (1 - u * (0.23353 - 0.01895 * u))  # cos(pi / 2 sqrt(u)), within 4e-5.
        window = do.if_at_most(u, 1, aperture.edge + (1 - aperture.edge) * cosine * cosine, 0)
        seen = do.if_at_most(ahead, 0, 0, window)
        return seen * ahead / squared if aperture.by_angle else seen

    def coherence(real: Values, imaginary: Values, weight: Values) -> tuple[Values, ...]:
        """Return one detector's terms of the sums that `gather` describes. The last two hold the weight twice."""
        size = do.sqrt(real * real + imaginary * imaginary)
        root = do.sqrt(weight / (size + 1e-18))
        power = size * size / (weight + 1e-18)
        return real, imaginary, real * root, imaginary * root, power, weight * size, weight * weight

    def mean_share(total: Values, by_angle: bool) -> Values:
        """Return what turns a sum into a mean. A pixel that less than one detector sees is not scaled up."""
        return 1 / do.maximum(total, 1e-12 if by_angle else 1)

    return distance, flight, weight, coherence, mean_share
