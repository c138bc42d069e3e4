import io
import itertools

import h5py
import imagecodecs
import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import scipy.io
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from lumecho import Grid, Image, InputError, read, write
from lumecho.core import streams
from lumecho.io import stored

DESCRIBED = ["tif", "ome.tif", "mat", "npz", "h5"]


@pytest.mark.parametrize("suffix", [*DESCRIBED, "v73.mat"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((7, 5), ""), ((1, 9), ""), ((3, 7, 5), "T"), ((20, 20, 3), "Q"), ((1, 2, 7, 5), "TC"), ((2, 3, 7, 5), "CZ")],
)
def test_values_and_geometry_survive(here, rng, suffix, shape, axes):
    for dtype in ("float32", "float64", "uint8", ">i2"):
        grid = Grid(shape[-2:], (1e-4, 3e-4), (0, 0.01))
        image = Image((rng.random(shape) * 99).astype(dtype), grid, axes=axes, record=({"step": "tëst <b>"},))
        write(name := f"scan ü 图.{suffix}", image, overwrite=True, mat_version="7.3" if "73" in suffix else None)
        back = read(name)
        np.testing.assert_array_equal(back.values, image.values.astype(image.dtype.newbyteorder("=")), strict=True)
        assert (back.grid, back.axes, back.record) == (grid, image.axes, image.record)


@given(st.permutations("TYX"), st.booleans(), st.integers(1, 400))
def test_any_stored_order_is_read_in_any_block_size(tmp_path_factory, letters, column_major, block):
    values = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    turned = values.transpose(["TYX".index(letter) for letter in letters])
    np.save(path := tmp_path_factory.mktemp("order") / "a.npy", turned.copy("F" if column_major else "C"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_VALUES", block)
        patch.setattr(stored, "_MAPPED_BYTES", 3 * block)
        np.testing.assert_array_equal(read(path, axes="".join(letters)), values)


def test_other_programs_read_what_is_written(here, rng):
    image = Image(rng.random((3, 7, 5), np.float32), Grid((7, 5), (1e-4, 2e-4)), axes="T")
    for name in ("a.tif", "a.ome.tif", "a.mat", "a.npy", "a.npz", "a.h5"):
        write(name, image)
    with tifffile.TiffFile("a.tif") as file:
        assert (file.imagej_metadata["frames"], file.imagej_metadata["unit"], file.pages[0].resolution) == (
            3,
            "mm",
            (5, 10),
        )
    with h5py.File("a.h5") as file:
        copies = [file["image"][()], tifffile.imread("a.ome.tif"), np.load("a.npy"), np.load("a.npz")["image"]]
    for copy in (*copies, np.moveaxis(scipy.io.loadmat("a.mat")["image"], 2, 0)):
        np.testing.assert_array_equal(copy, image)
    write("b.mat", image, mat_version="7.3")
    assert scipy.io.matlab.matfile_version("b.mat") == (2, 0)


def test_mat_versions_agree(here, rng):
    values = rng.random((3, 5, 7))
    scipy.io.savemat("old.mat", {"a": values})
    with h5py.File("new.mat", "w", userblock_size=512) as file:
        file["a"] = values.T
    for name in ("old.mat", "new.mat"):
        np.testing.assert_array_equal(read(name), np.moveaxis(values, 2, 0))


@pytest.mark.parametrize(
    ("suffix", "shape", "expected"),
    [
        ("mat", (40, 30, 5), (5, 40, 30)),
        ("mat", (40, 40, 60), (60, 40, 40)),
        ("mat", (5, 40, 30), (5, 40, 30)),
        ("npy", (40, 30, 5), (5, 40, 30)),
        ("npy", (60, 40, 30), (60, 40, 30)),
        ("npy", (40, 40, 60), None),
        ("mat", (60, 40, 40), None),
    ],
)
def test_frames_are_recognised_or_asked_for(here, suffix, shape, expected):
    scipy.io.savemat("a.mat", {"a": np.ones(shape)})
    np.save("a.npy", np.ones(shape))
    if expected:
        assert read(f"a.{suffix}").shape == expected
    else:
        with pytest.raises(InputError, match="--axes"):
            read(f"a.{suffix}")


def test_the_only_plausible_array_is_taken(here, rng):
    values = rng.random((20, 30))
    scipy.io.savemat(
        "a.mat", {"scan": {"image": values, "fs": 40e6, "name": "x"}, "x": np.arange(30), "roi": np.eye(2)}
    )
    np.testing.assert_array_equal(read("a.mat"), values)
    np.testing.assert_array_equal(read("a.mat", "scan.image"), values)
    with h5py.File("b.h5", "w") as file:
        file["low/I"], file["high"] = values, values.T
    with pytest.raises(InputError, match=r"high \(30 x 20\), low/I \(20 x 30\)"):
        read("b.h5")
    np.testing.assert_array_equal(read("b.h5", key="/low/I"), values)


def test_tiffs_from_elsewhere(here, rng):
    values = rng.integers(0, 999, (2, 3, 20, 30), np.uint16)
    tifffile.imwrite("ij.tif", values, imagej=True, resolution=(0.01, 0.02), metadata={"axes": "TZYX", "unit": "um"})
    tifffile.imwrite(
        "o.ome.tif", values, compression="lzw", metadata={"axes": "TZYX", "PhysicalSizeX": 100, "PhysicalSizeY": 50}
    )
    for image in map(read, ("ij.tif", "o.ome.tif")):
        np.testing.assert_array_equal(image, values)
        assert image.axes == "TZ" and image.grid.spacing == pytest.approx((50e-6, 100e-6))
    tifffile.imwrite("planes.tif", values[0], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read("planes.tif"), values[0])
    for frame in values[0]:
        tifffile.imwrite("appended.TIF", frame, append=True, byteorder=">", resolution=(72, 72))
    np.testing.assert_array_equal(read("appended.TIF"), values[0])
    assert read("appended.TIF").grid is None


def test_grey_saved_as_colour_is_grey_and_colour_is_refused(here, rng):
    grey = rng.integers(0, 255, (20, 30), np.uint8)
    for mode, suffix in itertools.product(("RGB", "RGBA", "LA", "P"), ("png", "tif")):
        PIL.Image.fromarray(grey).convert(mode).save(f"a.{suffix}")
        np.testing.assert_array_equal(read(f"a.{suffix}"), grey)
    deep = grey * np.uint16(201)
    (here / "deep.png").write_bytes(imagecodecs.png_encode(np.dstack([deep] * 3)))
    np.testing.assert_array_equal(read("deep.png"), deep)
    for suffix in ("png", "jpg", "tif"):
        PIL.Image.fromarray(np.dstack([grey, grey // 2, 255 - grey])).save(f"c.{suffix}")
        with pytest.raises(InputError, match="colour"):
            read(f"c.{suffix}")


def test_pictures_keep_units_without_clipping(here):
    values = np.linspace(-3e-9, 5e-9, 600).reshape(20, 30)
    for name, tolerance in (("a.png", 2e-13), ("a.jpg", 2e-10)):
        write(name, values)
        np.testing.assert_allclose(read(name), values, atol=tolerance)
    with pytest.raises(InputError, match="do not fit uint8"):
        write("b.tif", values * 1e9, dtype="uint8")
    with pytest.raises(InputError, match="one frame"):
        write("b.png", np.ones((2, 4, 4)))
    assert sorted(path.name for path in here.iterdir()) == ["a.jpg", "a.png"]


def test_dicom_is_rescaled_and_tells_nothing_of_the_patient(here, rng):
    values, file = rng.integers(0, 999, (3, 6, 8), np.uint16), pydicom.Dataset()
    file.SOPClassUID, file.PatientName = pydicom.uid.UltrasoundMultiFrameImageStorage, "Secret"
    file.set_pixel_data(values, "MONOCHROME2", 16)
    file.PixelSpacing, file.RescaleSlope, file.RescaleIntercept, file.FrameTime = [0.1, 0.2], 2, -10, 33
    file.save_as("IM0001", enforce_file_format=True)
    image = read("IM0001")
    np.testing.assert_array_equal(image, 2.0 * values - 10)
    assert image.axes == "T" and image.grid.spacing == pytest.approx((1e-4, 2e-4)) and not image.record


def test_nifti_slices_come_as_rows_and_columns(here, rng):
    values = rng.random((8, 6, 3, 2))
    volume = nibabel.Nifti1Image(values, np.diag([0.2, 0.1, 1, 1]))
    volume.header.set_xyzt_units("mm")
    volume.set_data_dtype("int16")
    nibabel.save(volume, "a.nii.gz")
    image = read("a.nii.gz")
    np.testing.assert_allclose(image, values.T, atol=1e-4)
    assert image.axes == "TZ" and image.grid.spacing == pytest.approx((1e-4, 2e-4))


def test_a_folder_is_a_stack_in_natural_order(here):
    for number in range(1, 13):
        write(f"in/frame{number}.{'TIF' if number % 2 else 'tif'}", np.full((4, 4), number))
    for clutter in ("Thumbs.db", "._frame1.tif", "notes.txt"):
        (here / "in" / clutter).write_text("clutter")
    assert read("in").values[:, 0, 0].tolist() == list(range(1, 13))


@pytest.mark.parametrize("suffix", [*DESCRIBED, "npy", "png", "jpg", "pages.tif"])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.8])
def test_truncated_files_are_refused_by_name(here, rng, suffix, share):
    values, path = rng.integers(0, 255, (6, 40, 50), np.uint8), here / f"cut.{suffix}"
    if suffix == "pages.tif":
        tifffile.imwrite(path, values, metadata=None, compression="zlib")
    else:
        write(path, values[0] if suffix in ("png", "jpg") else values)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\..*(empty|truncated)"):
        read(path)


def test_a_mat_file_that_would_crash_scipy_is_refused(here):
    scipy.io.savemat("a.mat", {"a": np.ones((4, 4)), "b": np.ones(3)})
    sound = (here / "a.mat").read_bytes()
    for at, value in ((176, 44), (145, 8)):  # The values' type, and the flag for an imaginary part.
        (here / "a.mat").write_bytes(sound[:at] + bytes([value]) + sound[at + 1 :])
        with pytest.raises(InputError, match="do not add up"):
            read("a.mat")


def test_absurd_sizes_and_pickles_are_refused(here):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    (here / "a.npy").write_bytes(header.getvalue())
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", (10**6, 10**6), "f4", chunks=(8, 8))[0, 0] = 1
    for name in ("a.npy", "a.h5"):
        with pytest.raises(InputError, match="limit"):
            read(name)
    np.save("b.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="pickled"):
        read("b.npy")


def test_a_failed_write_keeps_the_old_file(here, monkeypatch):
    write("a.tif", np.ones((4, 4)))
    with pytest.raises(InputError, match="overwrite"):
        write("a.tif", np.zeros((4, 4)))

    def full_disk(path, *arguments, **options):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tifffile, "imwrite", full_disk)
    with pytest.raises(OSError, match="space"):
        write("a.tif", np.zeros((4, 4)), overwrite=True)
    assert read("a.tif").values.all() and [path.name for path in here.iterdir()] == ["a.tif"]
