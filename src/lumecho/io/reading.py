"""Any file as a scan: whole, or as a stream."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lumecho.core.errors import InputError
from lumecho.core.grid import SPACING_RANGE, Grid
from lumecho.core.scanner import Scanner
from lumecho.core.scans import Array, ChannelData, Image, Scan, size_text, step
from lumecho.core.streams import Stream, frames_per_block, hollow
from lumecho.io import description
from lumecho.io.axes import channel_axes, given_axes, image_axes
from lumecho.io.formats import list_scans, reader_for
from lumecho.io.stored import LazyArray, Request, Reshaped, Stored, check_size

ScannerLike = Scanner | str | os.PathLike[str]

_log = logging.getLogger(__name__)


def read(
    path: str | os.PathLike[str],
    key: str | None = None,
    scanner: ScannerLike | None = None,
    *,
    axes: str | None = None,
) -> Scan:
    """Read an image, a stack or channel data.

    Parameters
    ----------
    path
        A file, or a folder of like files, which are stacked in natural order.
    key
        The array to take from a file that holds several; ``"scan.image"`` looks inside a struct.
    scanner
        A `Scanner`, a preset's name or a scanner file. It makes a plain array channel data, and
        takes the place of the scanner that a file describes.
    axes
        A letter for each stored axis, where the file does not tell: Y and X (D and N for detectors
        and samples), and T time, Z slice, C wavelength or Q unknown.

    Returns
    -------
    Image or ChannelData
        With the leading axes first, and the file's values and type.
    """
    path = Path(path)
    files = list_scans(path) if path.is_dir() else [path]
    with open_scans(files, key=key, scanner=scanner, axes=axes) as stream:
        return stream.collect()


@contextmanager
def open_scans(paths: list[Path], **options: Any) -> Iterator[Stream[Scan]]:
    """Open like files as one stack; a single file stays as it is."""
    if len(paths) == 1:
        with open_scan(paths[0], **options) as stream:
            yield stream
        return
    headers = []
    for path in paths:
        with open_scan(path, **options) as stream:
            headers.append(stream.header)
        if _geometry(headers[-1]) != _geometry(headers[0]):
            raise InputError(
                f"{path} ({size_text(headers[-1].shape)}) differs from {paths[0]} "
                f"({size_text(headers[0].shape)}) in size or geometry, so they make no stack"
            )
    first = headers[0]
    values = hollow((len(paths), *first.shape), np.result_type(*{header.dtype for header in headers}))
    changes: dict[str, Any] = {"values": values, "axes": "Q" + first.axes}
    if isinstance(first, ChannelData):
        energies = [getattr(header, "pulse_energy", None) for header in headers]
        changes["pulse_energy"] = None if any(energy is None for energy in energies) else np.array(energies)

    def blocks() -> Iterator[Array]:
        for path in paths:
            with open_scan(path, **options, quiet=True) as stream:
                yield from (block.astype(values.dtype, copy=False) for block in stream.blocks)

    yield Stream(first.replace(**changes), blocks())


def _geometry(scan: Scan) -> tuple[Any, ...]:
    if isinstance(scan, Image):
        return scan.shape, scan.grid
    return scan.shape, scan.scanner.positions.tobytes(), scan.scanner.sampling_rate, scan.scanner.start_time


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong with it. Format libraries raise all kinds of errors."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error
    except Exception as error:
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        raise InputError(f"{path}: truncated, damaged or not what its name says ({cause})") from error


@contextmanager
def open_scan(
    path: Path,
    *,
    key: str | None = None,
    scanner: ScannerLike | None = None,
    axes: str | None = None,
    quiet: bool = False,
) -> Iterator[Stream[Scan]]:
    """Open one file as `read` does, but leave its values on disk until they are asked for."""
    source = None
    if scanner is not None and not isinstance(scanner, Scanner):
        from lumecho.io.scanner_files import ScannerFile

        source = ScannerFile.find(scanner)
        scanner = source.build()
    with ExitStack() as files:
        with _blaming(path):
            if not path.stat().st_size:
                raise InputError("the file is empty")
            stored: Stored = files.enter_context(reader_for(path).open_file(path, Request(key, scanner)))
            _check_array(stored.array)
            if axes is not None:
                stored.axes = given_axes(axes, stored.array.shape)
            if source is not None:
                scanner = source.fitted_to(stored)
            header, letters = _interpret(stored, scanner, axes_given=axes is not None)
        for assumption in () if quiet else stored.assumptions:
            _log.warning("%s: %s", path.name, assumption)

        def blocks() -> Iterator[Array]:
            with _blaming(path):
                yield from (block.astype(header.dtype, copy=False) for block in _blocks(stored.array, letters))

        yield Stream(header, blocks())


def _check_array(array: LazyArray) -> None:
    if array.dtype.kind not in "biuf":
        complex_values = array.dtype.kind == "c" or "imag" in (array.dtype.names or ())
        found = "complex values: save their magnitude" if complex_values else f"{array.dtype}, not numbers"
        raise InputError(f"holds {found}")
    if len(array.shape) < 2 or 0 in array.shape:
        raise InputError(f"holds {size_text(array.shape)} values, expected two or more axes, none empty")
    check_size(array.shape)


def _interpret(stored: Stored, scanner: Scanner | None, *, axes_given: bool) -> tuple[Scan, str]:
    """Return the scan that a stored array is, without its values, and the letters of its axes."""
    shape, entries = stored.array.shape, description.parse(stored.description)
    record = tuple(entries.get("record", ()))
    if entries:
        leading, frame = tuple(entries["shape"][:-2]), tuple(entries["shape"][-2:])
        expected = frame + leading[::-1] if stored.frames_last else leading + frame
        if [n for n in shape if n > 1] == [n for n in expected if n > 1]:
            if shape != expected:  # Formats differ in the axes of length 1 that they keep.
                stored.array, shape = Reshaped(stored.array, expected), expected
            own = f"YX{entries['axes'][::-1]}" if stored.frames_last else f"{entries['axes']}YX"
            stored.axes = stored.axes if axes_given else own
        else:
            stored.assumptions.append("the array was changed after lumecho wrote it, so its geometry is not used")
            entries = {}
    if scanner is None and "scanner" in entries:
        from lumecho.io.scanner_files import ScannerFile

        scanner = ScannerFile.checked(entries["scanner"], "its scanner").build()
    scanner = stored.scanner if scanner is None else scanner

    letters = stored.axes or (image_axes(stored) if scanner is None else channel_axes(stored, len(scanner)))
    if scanner is not None and not (axes_given or stored.scanner):
        sides = shape[letters.index("Y")], shape[letters.index("X")]
        if sides[0] != len(scanner) == sides[1]:  # A picture of a sinogram may lie either way.
            letters = letters.translate(str.maketrans("YX", "XY"))
    order = _order(letters)
    values = hollow(tuple(shape[axis] for axis in order), stored.array.dtype.newbyteorder("="))
    check_size(values.shape[-2:])
    spacing = entries.get("spacing_m", stored.spacing)
    if spacing is not None and not all(SPACING_RANGE[0] <= side <= SPACING_RANGE[1] for side in spacing):
        stored.assumptions.append(f"ignored an implausible pixel size of {spacing[0]:g} x {spacing[1]:g} m")
        spacing = None
    if stored.assumptions:
        record = (*record, step("read", assumptions=stored.assumptions))
    common: dict[str, Any] = {
        "axes": "".join(letters[axis] for axis in order[:-2]),
        "wavelengths": entries.get("wavelengths_m", stored.wavelengths),
        "record": record,
    }
    if scanner is not None:
        energy = entries.get("pulse_energy", stored.pulse_energy)
        return ChannelData(values, scanner, pulse_energy=energy, **common), letters
    grid = None if spacing is None else Grid(values.shape[-2:], spacing, entries.get("center_m", (0, 0)))
    return Image(values, grid, **common), letters


def _order(letters: str) -> list[int]:
    """Return the stored axes as (leading ..., Y, X). Axes stored after the frame run slowest last."""
    leading = [axis for axis, letter in enumerate(letters) if letter not in "YXS"]
    frames_last = letters[0] in "YX"
    return [*(leading[::-1] if frames_last else leading), letters.index("Y"), letters.index("X")]


def _blocks(array: LazyArray, letters: str) -> Iterator[Array]:
    order = _order(letters)
    outer, inner = order[:-3], order[-3:] + ([letters.index("S")] if "S" in letters else [])
    length = array.shape[order[-3]] if len(order) > 2 else 1
    count = frames_per_block(tuple(array.shape[axis] for axis in order[-2:]))
    for position in np.ndindex(*(array.shape[axis] for axis in outer)):
        for start in range(0, length, count):
            chosen: dict[int, int | slice] = dict(zip(outer, position, strict=True))
            if len(order) > 2:
                chosen[order[-3]] = slice(start, min(start + count, length))
            block = np.asarray(array[tuple(chosen.get(axis, slice(None)) for axis in range(len(letters)))])
            block = block.transpose([sorted(inner).index(axis) for axis in inner])
            block = _grey(block) if "S" in letters else block
            yield block if len(order) > 2 else block[None]


def _grey(pixels: Array) -> Array:
    """Return the one value of a grey picture that was saved as RGB, with or without alpha."""
    # Lossy compression leaves the channels of a grey picture a level or two apart.
    if pixels.shape[-1] >= 3 and np.ptp(pixels[..., :3], axis=-1).max() > (2 if pixels.dtype == np.uint8 else 0):
        raise InputError(
            "is in colour, like a colour-mapped screenshot, so its values are lost: export it in grey or as "
            "numbers (if the colours are frames, say so with --axes)"
        )
    return pixels[..., 0]
