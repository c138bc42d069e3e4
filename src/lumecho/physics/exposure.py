"""The maximum permissible exposure of skin to pulsed light of 400 to 1400 nm.

The formulas are those that Rajendran and Pramanik (J. Biomed. Opt. 27:066005, section 2.5) take from
ANSI Z136.1, not a reading of the standard itself. They do not cover the eye.
"""

import math
from dataclasses import dataclass

from lumecho.core.errors import InputError, check_range

_PER_CM2 = 1e4
_LONGEST = 3e4


@dataclass(frozen=True)
class SkinLimit:
    """Limits in joules a square metre.

    Attributes
    ----------
    single_pulse
        For one pulse by itself.
    whole_exposure
        For all pulses together.
    pulses
        How many share it.
    """

    single_pulse: float
    whole_exposure: float
    pulses: int

    @property
    def per_pulse(self) -> float:
        """What each pulse may deliver: the lower of the two rules."""
        return min(self.single_pulse, self.whole_exposure / self.pulses)

    @property
    def rule(self) -> str:
        """The rule that binds."""
        return "single pulse" if self.per_pulse == self.single_pulse else "whole exposure"

    def margin(self, fluence: float) -> float:
        """How many times a pulse's `fluence` fits into the limit. Under 1, it is over the limit."""
        if not 0 < fluence < math.inf:
            raise InputError("the fluence must be a positive number")
        return self.per_pulse / fluence


def _limit(wavelength: float, seconds: float) -> float:
    nanometres = round(wavelength * 1e9, 6)
    factor = 5 if nanometres >= 1050 else 10 ** (0.002 * max(nanometres - 700, 0))
    if round(seconds * 1e9, 6) <= 100:
        return 0.02 * factor * _PER_CM2
    return float(factor * _PER_CM2 * (1.1 * seconds**0.25 if seconds <= 10 else 0.2 * seconds))


def skin_limit(wavelength: float, pulse_width: float, rate: float, duration: float) -> SkinLimit:
    """Return the limits for pulses of `pulse_width` at `rate` on one spot for `duration`, in SI units."""
    outside = "the formulas do not cover it"
    check_range("the wavelength", round(wavelength * 1e9, 6), 400, 1400, "nm", outside)
    check_range("the pulse width", round(pulse_width * 1e9, 6), 1, 1e10, "ns", outside)
    check_range("the duration", duration, pulse_width, _LONGEST, "s", outside)
    if not 0 < rate * pulse_width <= 1:
        raise InputError(
            f"the rate is {rate:g} Hz, expected above 0 and at most {1 / pulse_width:g} Hz, where pulses touch"
        )
    pulses = max(math.ceil(round(rate * duration, 6)), 1)
    return SkinLimit(_limit(wavelength, pulse_width), _limit(wavelength, duration), pulses)
