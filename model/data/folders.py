"""Finds the images in a folder, and reads many at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from model.data.images import SUFFIXES, open_image, resized
from model.errors import InputError
from model.size import Size

MOST_NAMED = 20
READERS = 4  # Each may hold a whole scan in memory.

_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}


def visible_entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(".") and entry.name.casefold() not in _SYSTEM_NAMES
    )


def files_below(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    return list(_walk(folder, frozenset()))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def image_files(folder: Path) -> list[Path]:
    """Every image at or below `folder`."""
    return list(filter(is_image, files_below(folder)))


def images_at(source: Path) -> tuple[list[Path], Path]:
    """One image or a folder's, with the folder that their names are relative to."""
    if not source.exists():
        raise InputError(f"there is no file or folder {source}")
    images, base = (image_files(source), source) if source.is_dir() else ([source], source.parent)
    if not images:
        raise InputError(f"there are no images in {source}")
    return images, base


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    above |= {folder.resolve()}
    for entry in visible_entries(folder):
        if entry.is_dir():
            if entry.resolve() not in above:  # A link may lead back up.
                yield from _walk(entry, above)
        else:
            yield entry


def read_each[Result](
    read: Callable[[Path], Result], paths: Iterable[Path]
) -> tuple[dict[Path, Result], dict[Path, str]]:
    """What could be read, in order, and why the rest could not."""

    def attempt(path: Path) -> tuple[Path, Result | InputError]:
        try:
            return path, read(path)
        except InputError as error:
            return path, InputError(str(error))  # Its traceback would keep the image alive.

    with ThreadPoolExecutor(READERS) as readers:
        outcomes = dict(readers.map(attempt, paths))
    return (
        {path: found for path, found in outcomes.items() if not isinstance(found, InputError)},
        {path: str(found) for path, found in outcomes.items() if isinstance(found, InputError)},
    )


def read_all[Result](read: Callable[[Path], Result], paths: Iterable[Path]) -> list[Result]:
    """One error names all the files that fail, so that they can be mended in one go."""
    results, problems = read_each(read, paths)
    if problems:
        first, *others = problems
        names = [path.name for path in others[:MOST_NAMED]] + ["..."] * (len(others) > MOST_NAMED)
        more = f". {len(others)} more cannot be used: {', '.join(names)}"
        raise InputError(problems[first] + more * bool(others))
    return list(results.values())


def read_resized(paths: Iterable[Path], size: Size) -> np.ndarray:
    return np.stack(read_all(lambda path: resized(open_image(path), size), paths))
