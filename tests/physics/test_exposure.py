import pytest

from lumecho import InputError
from lumecho.physics.exposure import skin_limit


@pytest.mark.parametrize(("duration", "joules", "millijoules"), [(1.5, 2.07, 0.69), (0.3, 1.39, 2.31)])
def test_the_sparse_view_papers_figures(duration, joules, millijoules):
    limit = skin_limit(816e-9, 107e-9, 2000, duration)
    assert limit.whole_exposure / 1e4 == pytest.approx(joules, abs=0.01)
    assert limit.per_pulse / 10 == pytest.approx(millijoules, abs=0.01)
    assert limit.rule == "whole exposure"
    assert limit.single_pulse / 10 == pytest.approx(33.94, abs=0.005)
    assert skin_limit(816e-9, 100e-9, 2000, duration).single_pulse / 10 == pytest.approx(34.12, abs=0.005)


def test_slow_lasers_and_long_exposures():
    assert (limit := skin_limit(532e-9, 5e-9, 5, 60)).rule == "single pulse" and limit.per_pulse == 200
    assert skin_limit(1064e-9, 5e-9, 20, 60).per_pulse == pytest.approx(500)


@pytest.mark.parametrize(
    "wrong",
    [
        (355e-9, 5e-9, 10, 1),
        (1500e-9, 5e-9, 10, 1),
        (8e-7, 1e-10, 10, 1),
        (8e-7, 5e-9, 0, 1),
        (8e-7, 1e-3, 2e3, 1),
        (8e-7, 5e-9, 10, 1e6),
    ],
)
def test_values_outside_the_formulas_are_refused(wrong):
    with pytest.raises(InputError):
        skin_limit(*wrong)
