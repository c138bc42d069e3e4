from pathlib import Path

import h5py
import numpy as np
import pacfish
import pytest
import scipy.io
import scipy.signal
from truth import brightest, circle, echoes, line

from lumecho import ChannelData, InputError, Scanner, load_scanner, read, reconstruct, write

POINT = (3e-3, 12e-3)
EXAMPLES = sorted((Path(__file__).parents[2] / "examples/scanners").glob("*.toml"))


def test_acousticx_raw_needs_no_options(here):
    frame = (1000 * echoes(line(128, 0.315e-3), [POINT])[::-1]).astype("<i2")
    (path := here / "a_OBP_PA_64_409.raw").write_bytes(frame.tobytes() * 2)
    assert (data := read(path)).axes == "T"
    assert brightest(reconstruct(data.average_frames())) == pytest.approx(POINT, abs=1e-4)
    path.write_bytes(frame.tobytes()[:-2])
    with pytest.raises(InputError, match="whole number of frames"):
        read(path)
    with pytest.raises(InputError, match="ultrasound"):
        read(path.rename("a_OBP_B_1.raw"))


def test_acousticx_export(here):
    scipy.io.savemat("a.mat", {"Sinogram": echoes(line(128, 0.315e-3), [POINT]).T, "Fs": 40e6, "Pitch": 0.315e-3})
    assert brightest(reconstruct(read("a.mat"))) == pytest.approx(POINT, abs=1e-4)


def test_binary_with_header_padding_and_interleaving(here, rng):
    values = rng.integers(-999, 999, (3, 4, 10))
    (here / "a.dat").write_bytes(b"head" + b"".join(frame.T.astype(">i2").tobytes() + b"pad" for frame in values))
    (here / "s.toml").write_text(
        'sampling_rate_mhz = 40\ndetectors = {layout = "linear", count = 4, pitch_mm = 0.3}\n'
        "raw = {samples = 10, big_endian = true, header_bytes = 4, padding_bytes = 3, interleaved = true}"
    )
    np.testing.assert_array_equal(read("a.dat", scanner="s.toml"), values)
    with pytest.raises(InputError, match="--scanner"):
        read("a.dat")


def test_a_sinogram_is_turned_by_the_detector_count(here, rng):
    values, scanner = rng.random((3, 16, 200)), Scanner(circle(16, 0.04), 40e6)
    scipy.io.savemat("a.mat", {"s": values.T})
    np.save("a.npy", values.swapaxes(1, 2))
    write("a.tif", values[0].T)
    for name, expected in (("a.mat", values), ("a.npy", values), ("a.tif", values[0])):
        np.testing.assert_array_equal(read(name, scanner=scanner), expected)
    for shape, cause in (((16, 16), "--axes"), ((17, 200), "16 detectors")):
        np.save("b.npy", np.ones(shape))
        with pytest.raises(InputError, match=cause):
            read("b.npy", scanner=scanner)
    np.save("c.npy", np.ones((1500, 30)))
    assert read("c.npy", scanner="1-ust").shape == (30, 1500)


@pytest.mark.parametrize("suffix", ["h5", "mat", "npz", "tif"])
def test_channel_data_keeps_its_scanner(here, rng, suffix):
    scanner = load_scanner("acousticx").replace(start_time=1e-6)
    data = ChannelData(
        rng.random((3, 2, 128, 128)),
        scanner,
        axes="TC",
        wavelengths=(7.5e-7, 8.5e-7),
        pulse_energy=rng.uniform(1, 2, (3, 2)),
    )
    write(f"a.{suffix}", data)
    back = read(f"a.{suffix}")
    np.testing.assert_array_equal(back, data)
    np.testing.assert_allclose(reconstruct(back), reconstruct(data), atol=1e-5)
    assert (back.axes, back.wavelengths, back.scanner.start_time) == ("TC", data.wavelengths, pytest.approx(1e-6))


def test_pacfish_reads_our_ipasc(here, rng):
    values = rng.random((3, 2, 12, 500), np.float32)
    write("a.hdf5", ChannelData(values, Scanner(line(12), 40e6, 1510), axes="TC", wavelengths=(7.5e-7, 8.5e-7)))
    theirs = pacfish.load_data("a.hdf5")
    np.testing.assert_array_equal(theirs.binary_time_series_data, values.transpose(2, 3, 1, 0))
    np.testing.assert_allclose(theirs.get_detector_position()[:, [0, 2]], line(12))
    assert (theirs.get_sampling_rate(), theirs.get_speed_of_sound()) == (40e6, 1510)
    assert pacfish.ConsistencyChecker().check_acquisition_meta_data(theirs.meta_data_acquisition)


def test_a_careless_ipasc_file_is_read_and_each_assumption_reported(here, caplog):
    signals = echoes(line(), [POINT], speed=1540)
    with h5py.File("a.hdf5", "w") as file:
        file["binary_time_series_data"] = np.dstack([signals] * 3)
        file.create_group("meta_data").update(
            ad_sampling_rate=40e6, sizes=[1, 2], acquisition_optical_wavelengths=[850], speed_of_sound="None"
        )
        for number, (x, _) in enumerate(line()):
            file[f"meta_data_device/detectors/{number}/detector_position"] = [x, 0, 0]
    data = read("a.hdf5")
    assert (data.axes, data.wavelengths) == ("T", (850e-9,))
    assert brightest(reconstruct(data.average_frames())) == pytest.approx(POINT, abs=1e-4)
    for word in ("1540 m/s", "sizes", "nanometres", "measurements"):
        assert word in caplog.text and word in str(data.record)


def test_ithera_and_patato_agree(here):
    positions, point = np.c_[circle(64, 0.02), np.zeros(64)], (2e-3, -3e-3)
    speed = 1482.4 - 10 + 5  # Water at 20 degrees, the scanner's base, and the user's trim.
    pulse = np.imag(-scipy.signal.hilbert(echoes(positions[:, :2], [point], speed=speed)))
    signals = (30000 + np.array([[1000 * pulse, 2000 * pulse]])).astype("<u2")
    response = np.eye(1024)[512]
    (here / "Scan_1").mkdir()
    signals.tofile("Scan_1/Scan_1.bin")
    (response + 1000 * np.eye(1024)[0]).tofile("Scan_1/Scan_1.irf")
    projections = "".join(f"<PROJECTION>{''.join(f'<VALUE>{v}</VALUE>' for v in p)}</PROJECTION>" for p in positions)
    frames = "".join(f"<Frame><TEMPERATURE>20</TEMPERATURE><POWER>{power}</POWER></Frame>" for power in (1, 2))
    (here / "Scan_1/Scan_1.msot").write_text(
        '<P><H xmlns="Header_Schema"><SAMPLING-FREQUENCY>40</SAMPLING-FREQUENCY><RECORDED-LENGTH>1024</RECORDED-LENGTH>'
        f"<SPEED-OF-SOUND-BASE>-10</SPEED-OF-SOUND-BASE><FRAME-DESC>{projections}</FRAME-DESC>"
        "<WAVELENGTHS><WAVELENGTH>700</WAVELENGTH><WAVELENGTH>800</WAVELENGTH></WAVELENGTHS></H>"
        f"<TrimSpeedOfSound>5</TrimSpeedOfSound><ScanFrames>{frames}</ScanFrames></P>"
    )
    with h5py.File("p.hdf5", "w") as file:
        file.update(
            raw_data=signals, GEOMETRY=positions, irf=response, wavelengths=[700, 800], OverallCorrectionFactor=[[1, 2]]
        )
        file.attrs.update(fs=40e6, speedofsound=speed)
    for image in (reconstruct(read(name)) for name in ("Scan_1", "p.hdf5")):
        assert (image.axes, image.wavelengths) == ("TC", (700e-9, 800e-9))
        first, second = image.values[0]
        assert brightest(image.replace(values=first, axes="")) == pytest.approx(point, abs=1e-4)
        assert second.max() == pytest.approx(first.max(), rel=0.01)


@pytest.mark.parametrize("source", ["acousticx", "1-ust", "8-ust", *EXAMPLES])
def test_presets_and_examples_put_a_point_in_its_place(source):
    scanner = load_scanner(source)
    point = POINT if scanner.is_linear else (2e-3, -3e-3)
    signals = echoes(
        scanner.positions, [point], 2000, scanner.sampling_rate, scanner.sound_speed, scanner.start_time, 2e6
    )
    image = reconstruct(ChannelData(signals, scanner))
    assert brightest(image) == pytest.approx(point, abs=max(image.grid.spacing))


def test_a_scanner_file_builds_on_a_preset_and_reads_positions(here):
    np.savetxt("xy.csv", circle(8, 30), delimiter=",", header="x,y", comments="")
    (here / "s.toml").write_text(
        'preset = "1-ust"\n[detectors]\nlayout = "custom"\npositions_mm = "xy.csv"', "utf-8-sig"
    )
    scanner = load_scanner("s.toml")
    np.testing.assert_allclose(scanner.positions, circle(8, 0.03), atol=1e-12)
    assert scanner.transducer.width == pytest.approx(0.013)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sampling_rate_mhz = 40e6", "hertz"),
        ("sound_sped_m_s = 1500", "unknown setting"),
        ("detectors.radius_mm = 0.04", "metres"),
        ("detectors.pitch_mm = 0.3", "does not apply"),
        ("conditioning.band_mhz = [7, 1]", "low, high"),
        ("format_version = 2", "newer"),
        ("sound_speed_m_s = 1,5", "not TOML"),
    ],
)
def test_wrong_scanner_files_name_the_cause(here, text, cause):
    (here / "s.toml").write_text(f'preset = "1-ust"\n{text}')
    with pytest.raises(InputError, match=f"s.toml.*{cause}"):
        load_scanner("s.toml")
