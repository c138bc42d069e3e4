"""Give `lumecho enhance` damaged files, each in a child with capped time and memory: python fuzz.py CASES [SEED].

It prints every case that crashed, hung, swelled, gave no one-line refusal, or read a cut-off file as other values.
"""

import os
import re
import resource
import shutil
import signal
import sys
import traceback
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import scipy.io
import tifffile

from lumecho import ChannelData, Grid, Image, load_scanner, read, write
from lumecho.cli import main

SECONDS, SPARE_BYTES, SWELLING_KIB = 10, 2**32, 400_000
NUMBERS = (b"0", b"-1", b"1", b"3", b"65536", b"99999999999", b"1e308", b"1e-300", b"nan", b"inf", b"", b"[]", b'"a"')
SCANNER = """sampling_rate_mhz = 10
start_time_us = 0.5
detectors = {layout = "linear", count = 8, pitch_mm = 0.3}
transducer = {center_frequency_mhz = 2, bandwidth = 0.7, width_mm = 0.2}
conditioning = {band_mhz = [0.1, 4], blank_until_us = 1}
imaging = {fov_mm = 3, pixel_mm = 0.1, f_number = 0.5}
raw = {samples = 64, header_bytes = 4, padding_bytes = 0}
"""


def samples():
    """Write small, sound files. Return for each the arguments that read it."""
    rng = np.random.default_rng(0)
    stack, signals = rng.integers(0, 255, (2, 17, 18), np.uint8), rng.integers(0, 999, (1, 2, 8, 64), np.uint16)
    Path("s.toml").write_text(SCANNER)
    for suffix in ("tif", "ome.tif", "mat", "npy", "npz", "h5", "png", "jpg", "csv"):
        values = stack[0] if suffix in ("png", "jpg", "csv") else stack
        write(f"image.{suffix}", Image(values, Grid((17, 18), 1e-4)))
    write("image-7.mat", stack, mat_version="7.3")
    scipy.io.savemat("struct.mat", {"scan": {"image": stack.T, "name": "a"}}, do_compression=True)
    scipy.io.savemat("cells.mat", {"scan": {"notes": np.array(["a", 1j], object), "image": stack.T}})
    scipy.io.savemat("export.mat", {"Fs": 40e6, "Pitch": 0.315e-3, "Sinogram": signals[0, 0].T})
    tifffile.imwrite("pages.tif", stack, metadata=None, compression="zlib")
    nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), "volume.nii")
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    dicom.set_pixel_data(stack, "MONOCHROME2", 8)
    dicom.SOPInstanceUID = "1.2.3"
    dicom.save_as("loop.dcm", enforce_file_format=True)
    data = ChannelData(signals, load_scanner("s.toml"), axes="TC", wavelengths=(7e-7, 8e-7), pulse_energy=[[1, 2]])
    for name in ("signals.tif", "ipasc.h5"):
        write(name, data)
    with h5py.File("ipasc.h5", "r+") as file:
        del file.attrs["lumecho"]
    Path("frames.raw").write_bytes(b"head" + signals[0, 0].tobytes())
    ring = 4e-3 * np.c_[np.cos(turn := np.arange(8) * np.pi / 4), np.sin(turn), 0 * turn].round(3)
    with h5py.File("patato.h5", "w") as file:
        file.update(raw_data=signals, GEOMETRY=ring, irf=np.eye(64)[32], wavelengths=[700, 800])
        file.attrs.update(fs=10e6, speedofsound=1500)
    signals.tofile("scan.bin")
    np.eye(64)[32].tofile("scan.irf")
    places = "".join(f"<PROJECTION>{''.join(f'<VALUE>{v}</VALUE>' for v in place)}</PROJECTION>" for place in ring)
    Path("scan.msot").write_text(
        "<P><SAMPLING-FREQUENCY>10</SAMPLING-FREQUENCY><RECORDED-LENGTH>64</RECORDED-LENGTH>"
        f"<FRAME-DESC>{places}</FRAME-DESC><SPEED-OF-SOUND-BASE>0</SPEED-OF-SOUND-BASE>"
        "<WAVELENGTHS><WAVELENGTH>700</WAVELENGTH><WAVELENGTH>800</WAVELENGTH></WAVELENGTHS>"
        f"<ScanFrames>{'<Frame><TEMPERATURE>20</TEMPERATURE><POWER>1</POWER></Frame>' * 2}</ScanFrames></P>"
    )
    calls = {path.name: [path.name] for path in sorted(Path().iterdir())}
    calls |= {name: ["scan.msot"] for name in ("scan.bin", "scan.irf")}
    calls |= {name: ["frames.raw", "--scanner", "s.toml"] for name in ("frames.raw", "s.toml")}
    shutil.copytree(Path(__file__).parents[1] / "fixtures/v1/bundle", "bundle")
    return calls | {"bundle/manifest.json": ["image.npy", "--model", "bundle"]}


def damaged(content, rng):
    """Return a file cut short or altered, and whether it was cut."""
    kind, at = rng.integers(5), rng.integers(len(content))
    if kind == 0:
        return content[:at], True
    if kind < 3 and (numbers := list(re.finditer(rb"(?<=[\s\[,=>:\"(])-?\d[\d.e-]*", content))):
        (start, stop), number = numbers[rng.integers(len(numbers))].span(), NUMBERS[rng.integers(len(NUMBERS))]
        if b"\0" in content:  # The offsets of a binary file must stay.
            number = number.ljust(stop - start)[: stop - start]
        return content[:start] + number + content[stop:], False
    used = np.flatnonzero(np.frombuffer(content, np.uint8))  # Most of an HDF5 file is padding.
    at = max(rng.choice(used) + rng.integers(-2, 4), 0)
    new = (rng.bytes(1), rng.bytes(2), b"\0", b"\xff\xff\xff\x7f", b"\xff" * 8)[rng.integers(5)]
    return (content[:at] + new + content[at + len(new) :])[: len(content)], False


def values_of(call):
    return read(call[0], scanner="s.toml" if "s.toml" in call else None).values


def enhance(call):
    return main(["enhance", "--model", "gaussian", *call, "-o", "out/result.npz", "--overwrite"])


def in_a_child(call, expected):
    """Return what went wrong, if anything."""
    if not (child := os.fork()):
        for stream, name in ((1, "out/said"), (2, "out/complained")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
        room = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            code = enhance(call)
            if code == 0:
                assert np.isfinite(np.load("out/result.npz")["image"]).all(), "the result is not finite"
                assert expected is None or np.array_equal(values_of(call), expected), "read as other values"
        except BaseException:
            traceback.print_exc()
            code = 1
        sys.stderr.flush()
        os._exit(code)
    _, status, usage = os.wait4(child, 0)
    code, lines = os.waitstatus_to_exitcode(status), Path("out/complained").read_text(errors="replace").splitlines()
    errors = [line for line in lines if not line.startswith("note: ")]
    if code not in (0, 2) or len(errors) != code // 2:
        return f"exit {code}: {errors[-3:]}"
    swelling = usage.ru_maxrss - resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"took {swelling >> 10} MiB: {errors}" if swelling > SWELLING_KIB else None


def fuzz(cases, seed):
    calls, faults = samples(), []
    for name, call in calls.items():
        assert enhance(call) == 0, name
        # Cut text is other text, which no reader can know. A response may have any length.
        whole = None if name.endswith(("csv", "toml", "irf")) else values_of(call)
        content = Path(name).read_bytes()
        for case in range(cases):
            altered, cut = damaged(content, np.random.default_rng((seed, case, *name.encode())))
            Path(name).write_bytes(altered)
            if fault := in_a_child(call, whole if cut else None):
                faults.append(f"{name}, case {case}: {fault}")
                Path(f"out/{case}-{Path(name).name}").write_bytes(altered)
        Path(name).write_bytes(content)
    return faults


if __name__ == "__main__":
    for fault in (found := fuzz(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)):
        print("FAULT", fault)
    sys.exit(bool(found))
