"""Noisy files, each with its clean one."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lumecho.core.errors import InputError
from lumecho.core.scans import Image, size_text
from lumecho.core.streams import Stream
from lumecho.io.formats import natural_key, scans_in, without_suffix
from lumecho.io.reading import open_scan


class FilePair(NamedTuple):
    """`name` is the noisy file's path within its folder; files of one `scene` are never split up."""

    name: str
    scene: str
    noisy: Path
    clean: Path


def files_under(path: Path) -> dict[str, Path]:
    """Return the scans in a folder and its subfolders by their path in it, without the suffix."""
    if not path.is_dir():
        return {without_suffix(Path(path.name)): path}
    folders = [
        path,
        *(
            f
            for f in path.rglob("*")
            if f.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", f.relative_to(path).as_posix())
        ),
    ]
    found: dict[str, Path] = {}
    for file in sorted((file for folder in folders for file in scans_in(folder)), key=natural_key):
        if (other := found.setdefault(without_suffix(file.relative_to(path)), file)) is not file:
            raise InputError(f"{other} and {file} have the same name: keep one of them in the folder")
    if not found:
        raise InputError(f"{path}: no scans in this folder")
    return found


def match_pairs(noisy: Path, clean: Path, scene_pattern: str | None = None) -> tuple[list[FilePair], str]:
    """Pair two folders, and say how: by name, or in natural order if the numbers in the names run in step.

    A file's scene is what `scene_pattern` finds in its name, or else its subfolder, or else itself.
    """
    left, right = files_under(noisy), files_under(clean)
    by_name = {name.lower(): path for name, path in right.items()}
    shared = [name for name in left if name.lower() in by_name]
    if len(shared) == len(left) == len(right):
        partners, how = [by_name[name.lower()] for name in left], "name"
    elif shared:
        lone = [path for name, path in left.items() if name.lower() not in by_name]
        lone = lone or [path for name, path in right.items() if name.lower() not in map(str.lower, left)]
        raise InputError(f"{lone[0] if lone else noisy} has no partner of its name: add it, or move this file away")
    elif len(left) != len(right):
        raise InputError(f"{noisy} has {len(left)} scans and {clean} has {len(right)}, and no names agree")
    else:
        _check_in_step(left, right)
        partners, how = list(right.values()), "natural order"
    return [
        FilePair(name, scene_of(name, scene_pattern), path, partner)
        for (name, path), partner in zip(left.items(), partners, strict=True)
    ], how


def _check_in_step(left: dict[str, Path], right: dict[str, Path]) -> None:
    """Refuse an order in which one side skips a number, or names a subject, that the other does not."""

    def changing(names: dict[str, Path]) -> list[tuple[int | str, ...]]:
        words = [re.findall(r"\d+|[^\W\d_]+", name.lower()) for name in names]
        everywhere = set.intersection(*(set(each) for each in words))
        if len(set(map(len, words))) > 1:
            return [tuple(int(w) if w.isdigit() else w for w in each if w not in everywhere) for each in words]
        columns = [column for column in zip(*words, strict=True) if len(set(column)) > 1]
        return [tuple(int(c[n]) if c[n].isdigit() else c[n] for c in columns) for n in range(len(words))]

    def gap(ours: tuple[int | str, ...], theirs: tuple[int | str, ...]) -> object:
        if len(ours) != len(theirs):
            return object()
        return tuple(
            a - b if isinstance(a, int) and isinstance(b, int) else 0 if a == b else object()
            for a, b in zip(ours, theirs, strict=True)
        )

    noisy_parts, clean_parts = changing(left), changing(right)
    gaps = list(map(gap, noisy_parts, clean_parts))
    usual = Counter(gaps).most_common(1)[0][0]
    if set(noisy_parts) & set(clean_parts):  # With some numbers on both sides, a steady gap is a slip.
        usual = (0,) * len(noisy_parts[0])
    for noisy, clean, own in zip(left.values(), right.values(), gaps, strict=True):
        if own != usual:
            raise InputError(f"in natural order {noisy} meets {clean}, which looks wrong: give pairs the same name")


def scene_of(name: str, pattern: str | None) -> str:
    """Return what `pattern` finds in a name from `files_under`, or else its subfolder, or else itself."""
    if pattern is None:
        return name.split("/")[0]
    try:
        found = re.search(pattern, name)
    except re.error as error:
        raise InputError(f"the scene pattern {pattern!r} is not a regular expression: {error}") from None
    if not found:
        raise InputError(f"the scene pattern {pattern!r} finds nothing in {name}")
    return found.group(min(found.re.groups, 1))


def read_image(path: Path, key: str | None = None, axes: str | None = None) -> Image:
    """Read a file that must be an image with finite values."""
    with open_scan(path, key=key, axes=axes) as stream:
        if not isinstance(stream.header, Image):
            raise InputError(f"{path} is channel data, expected an image: reconstruct it first")
        try:
            return Stream(stream.header, stream.blocks).finite().collect()
        except InputError as error:
            raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None


def frame_pairs(pair: FilePair, key: str | None = None, axes: str | None = None) -> Iterator[tuple[Image, Image]]:
    """Yield a pair's frames. One clean frame may stand for a whole stack of noisy ones."""
    noisy, clean = (read_image(path, key, axes) for path in (pair.noisy, pair.clean))
    ours, theirs = (list(Stream.of(image).frames()) for image in (noisy, clean))
    if noisy.shape[-2:] != clean.shape[-2:] or len(theirs) not in (1, len(ours)):
        raise InputError(
            f"{pair.noisy} is {size_text(noisy.shape)}, but its partner {pair.clean} is {size_text(clean.shape)}"
        )
    for number, frame in enumerate(ours):
        yield Image(frame, noisy.grid), Image(theirs[number % len(theirs)], noisy.grid)
