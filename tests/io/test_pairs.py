import pytest

from lumecho import InputError
from lumecho.io.pairs import match_pairs


def matched(folder, noisy, clean, pattern=None):
    for side, names in (("noisy", noisy), ("clean", clean)):
        for name in names.split():
            (path := folder / side / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    return match_pairs(folder / "noisy", folder / "clean", pattern)


def test_names_match_across_formats_and_subfolders_are_scenes(here):
    pairs, how = matched(here, "m1/a.mat m1/b.mat m2/a.mat Thumbs.db", "m1/A.TIF m1/b.tif m2/a.tif")
    assert how == "name"
    assert [(pair.scene, pair.clean.name) for pair in pairs] == [("m1", "A.TIF"), ("m1", "b.tif"), ("m2", "a.tif")]


def test_other_names_match_in_natural_order(here):
    pairs, how = matched(here, "w1_la2.mat w1_la10.mat w2_la2.mat", "w1_ha02.mat w1_ha10.mat w2_ha02.mat", r"w(\d)")
    assert how == "natural order"
    assert [(pair.scene, pair.clean.stem) for pair in pairs] == [("1", "w1_ha02"), ("1", "w1_ha10"), ("2", "w2_ha02")]


@pytest.mark.parametrize(
    ("noisy", "clean"),
    [
        ("a.tif b.tif", "a.tif c.tif"),
        ("la1.tif la2.tif", "ha1.tif"),
        ("la1.tif la2.tif la3.tif", "ha1.tif ha2.tif ha4.tif"),
        ("la1.tif la2.tif la3.tif", "ha2.tif ha3.tif ha4.tif"),
        ("foot_la.tif palm_la.tif", "arm_ha.tif palm_ha.tif"),
        ("a.tif a.mat", "a.tif"),
    ],
)
def test_doubtful_matches_are_refused(here, noisy, clean):
    with pytest.raises(InputError):
        matched(here, noisy, clean)
