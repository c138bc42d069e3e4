import numpy as np
import pytest
from scipy.optimize import nnls
from truth import rician

from lumecho import Image, InputError, enhance, read, unmix, write

# Prahl's molar extinctions of oxy- and deoxyhaemoglobin.
SPECTRA = {700: (290, 1794.28), 750: (518, 1405.24), 850: (1058, 691.32)}


def vessels():
    rows, columns = np.mgrid[:128, :128]
    shapes = [np.exp(-0.5 * ((rows - middle - 0.2 * columns) / 2.5) ** 2) for middle in (25, 75)]
    saturation = np.where(shapes[0] > shapes[1], 0.95, 0.55)
    frames = [
        sum(shapes) * (saturation * oxy + (1 - saturation) * deoxy) / 1000
        for oxy, deoxy in map(SPECTRA.get, (750, 850))
    ]
    return np.array(frames), saturation, sum(shapes) > 0.5


def test_it_is_non_negative_least_squares(rng):
    frames, matrix = rng.normal(1, 1, (2, 3, 2, 4, 5)), np.array(list(SPECTRA.values())) / ((816 + 761.72) / 2)
    found = unmix(Image(frames, axes="TCZ", wavelengths=np.array(list(SPECTRA)) / 1e9))
    expected = np.apply_along_axis(lambda spectrum: nnls(matrix, spectrum)[0], 1, frames)
    np.testing.assert_allclose(np.stack(found[1:], 1), expected, atol=1e-5)
    assert found.saturation.axes == "TZ"


def test_denoising_at_least_halves_the_error_and_noise_is_masked(rng):
    frames, truth, inside = vessels()
    noisy = Image(np.array([rician(frame, 0.12, rng) for frame in frames]), axes="C", wavelengths=(750e-9, 850e-9))
    np.testing.assert_allclose(unmix(noisy.replace(values=frames)).saturation.values[inside], truth[inside], atol=1e-4)
    before, after = (unmix(image).saturation.values for image in (noisy, enhance(noisy)))
    assert np.nanmean(np.abs(after - truth)[inside]) < 0.5 * np.nanmean(np.abs(before - truth)[inside])
    assert np.isfinite(after[inside]).all() and np.isnan(before[frames[0] < 0.01]).mean() > 0.99


def test_the_command_stacks_files_and_names_what_is_wrong(cli):
    frames, truth, inside = vessels()
    for name, frame in zip(("a.tif", "b.tif"), frames, strict=True):
        write(name, frame)
    assert cli("unmix a.tif b.tif --wavelengths-nm 750,850 -o so2.mat --preview so2.png").code == 0
    oxy, deoxy = (read(f"so2-{name}.tif").values[inside] for name in ("oxy", "deoxy"))
    np.testing.assert_allclose([read("so2.mat").values[inside], oxy / (oxy + deoxy)], [truth[inside]] * 2, atol=1e-4)
    for options, cause in (
        ("", "two or more"),
        ("700,750,850", "no one axis"),
        ("850,852", "cannot tell"),
        ("0.75,0.85", "450 to 1000"),
    ):
        assert cause in cli(f"unmix a.tif b.tif -o x.tif {options and '--wavelengths-nm ' + options}").err
    with pytest.raises(InputError, match="decibels"):
        unmix(Image(np.log(frames + 1e-9) - 1), (750e-9, 850e-9))
