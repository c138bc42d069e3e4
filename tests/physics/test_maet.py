import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch
from truth import error, line

from lumecho import (
    ChannelData,
    Grid,
    Image,
    InputError,
    Maet,
    Scanner,
    Transducer,
    autofocus,
    enhance,
    read,
    reconstruct,
    simulate,
)
from lumecho.evaluation.metrics import psnr
from lumecho.physics.electrical import ElectricalNoise
from lumecho.physics.maet import current_density

PULSE = Transducer(center_frequency=0.5e6, bandwidth=0.7, width=2e-3)
SCANNER = Scanner(line(5, 2e-3), 10e6, 1480, 2e-6, transducer=PULSE, maet=Maet(field=0.5, pressure=2e6, thickness=0.03))
GRID = Grid((160, 40), (0.5e-3, 1e-3), (0, 0.04))


def slab():
    conductivity = np.zeros(GRID.shape)
    conductivity[20:80], conductivity[80:130] = 0.2, 0.5
    return Image(conductivity, GRID)


def test_a_layered_slab_follows_the_closed_form():
    """Each face gives B c (beam area / conductance) (step in conductivity) (displacement), at one-way delay."""
    signals = simulate(slab(), SCANNER, 600).values
    times = 2e-6 + np.arange(600) / 10e6
    duration = 2.3548 / (2 * np.pi * 0.5e6 * 0.7)
    area, conductance = 2 * np.pi * (2e-3 / 2.3548) ** 2, 0.03 * (0.2 * 0.03 + 0.5 * 0.025)
    expected = 0
    for depth, change in ((0.01, 0.2), (0.04, 0.3), (0.065, -0.5)):
        late = times - depth / 1480
        moved = 2e6 / (1000 * 1480 * np.pi * 1e6) * np.sin(np.pi * 1e6 * late) * np.exp(-0.5 * (late / duration) ** 2)
        expected += 0.5 * 1480 * area / conductance * change * moved
    assert error(signals, np.tile(expected, (5, 1))) < 1e-3
    assert np.abs(signals[:, (times > 0.02 / 1480) & (times < 0.03 / 1480)]).max() < 1e-5 * signals.max()
    reversed_field = SCANNER.replace(maet=replace(SCANNER.maet, field=-1.5))
    assert error(simulate(slab(), reversed_field, 600), -3 * signals) < 1e-6


def test_the_current_in_a_disc_is_that_of_theory():
    grid = Grid((160, 240), (3e-4, 2e-4))
    inside = np.hypot(grid.x, grid.y[:, None]) < 3e-3
    current = current_density(np.where(inside, 0.6, 0.2), grid)
    assert current[80, 120] / current[0, 0] == pytest.approx(2 * 0.6 / (0.6 + 0.2), rel=0.03)
    np.testing.assert_allclose(current.sum(0) * 3e-4, 1, rtol=1e-6)


def test_images_are_formed_at_one_way_delay():
    data = simulate(slab(), SCANNER, 600)
    image = reconstruct(data, display="envelope")
    assert image.shape == (600, 5) and image.grid.y[image.values[:, 2].argmax()] == pytest.approx(0.065, abs=2e-4)
    np.testing.assert_allclose(reconstruct(data).values, data.values.T, atol=1e-5 * data.values.max())
    lines = ChannelData(np.array([[4.0] * 9, [2] * 9]), Scanner([(1e-3, 0), (-1e-3, 0)], 10e6, maet=Maet()))
    formed = reconstruct(lines, Grid((2, 5), 1e-3, (0, 1e-3))).values
    np.testing.assert_allclose(formed, [[0, 2, 3, 4, 0], [0] * 5], atol=1e-5)
    with pytest.raises(InputError, match="no method but das"):
        reconstruct(data, method="dmas")
    with pytest.raises(InputError, match="cannot focus"):
        autofocus(data)


def test_samples_that_carry_no_current_are_refused():
    island = np.pad(np.ones((20, 20)), 10)
    for conductivity, cause in ((island, "no conductor joins"), (-island, "negative")):
        with pytest.raises(InputError, match=cause):
            simulate(Image(conductivity, Grid(40, 1e-3, (0, 0.02))), SCANNER)


def test_each_part_of_the_noise_has_its_level_and_its_place(rng):
    silent = {"white": 0, "tones": 0, "drift": 0, "bursts": 0}
    parts = {name: ElectricalNoise(**silent | {name: 1}).draw(rng, 2000, 256, 12) for name in silent}
    assert [part.std() for part in parts.values()] == pytest.approx([1] * 4, abs=0.15)
    frequencies, tones = welch(parts["tones"], 12)
    assert sorted(frequencies[np.argsort(tones.mean(0))[-2:]]) == pytest.approx([0.84, 2.3], abs=0.03)
    assert np.diff(parts["drift"]).std() < 0.03 and np.mean(parts["bursts"] ** 4) > 30


def test_from_simulated_pairs_to_a_clean_image(cli):
    assert cli("simulate --phantom gel --scanner maet --snr-db 12 --seed 7 -o set").code == 0
    clean, lines = read("set/clean/gel-00001.tif").values, read("set/signals/gel-00001.h5")
    assert np.median(read("set/conductivity/gel-00001.tif").values) == np.float32(0.2) and 1e-6 < clean.max() < 1e-4
    np.savetxt("lines.csv", lines.values.T, delimiter=",")
    ran = json.loads(cli("enhance lines.csv --scanner maet -o a.tif --json").out)
    assert ran[0]["record"][-1]["model"] == "maet" and "model maet" in cli("enhance set/noisy -o b").out
    assert error(read("b/gel-00001.tif"), read("a.tif")) < 1e-3 and error(enhance(lines), read("a.tif")) < 1e-3
    assert psnr(read("a.tif").values, clean) > psnr(enhance(lines, "wnnm:2").values, clean) + 3
    assert cli("simulate --phantom rods --scanner maet -o other").code == 2
