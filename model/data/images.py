"""Reads an image file as a person sees it."""

import io
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageCms, ImageOps

from model.errors import InputError

MAX_PIXELS = 150_000_000
MOST_NAMED = 20
READERS = 4  # Each may hold a whole scan in memory.

# Pillow lists these too, but they are documents, videos or data, or start another program.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
_EXTENSIONS = Image.registered_extensions()
_FORMATS = [name for name in Image.ID if name not in _NOT_PICTURES]
_HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
# JPEG XL counts as an image, so that it is named and not silently left out.
_SUFFIXES = {s for s, name in _EXTENSIONS.items() if name in _FORMATS} | _HEIF_SUFFIXES | {".jxl"}
_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

Result = TypeVar("Result")


def visible_entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(".") and entry.name.casefold() not in _SYSTEM_NAMES
    )


def image_files(folder: Path) -> list[Path]:
    """Every image at or below `folder`."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    return list(_walk(folder, frozenset()))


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
        elif entry.suffix.lower() in _SUFFIXES:
            yield entry


def open_image(path: Path) -> Image.Image:
    too_large = InputError(f"{path} has over {MAX_PIXELS:,} pixels, the limit; scale it down")
    formats = _FORMATS
    if path.suffix.lower() in _HEIF_SUFFIXES:
        import pillow_heif  # Only here, so that a bare GPU machine reads the other formats.

        pillow_heif.register_heif_opener()
        formats = ["HEIF", *formats]
    try:
        with Image.open(path, formats=formats) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise too_large
            stored.load()
            return as_seen(stored)
    except Image.DecompressionBombError:
        raise too_large from None
    except InputError:
        raise
    except Image.UnidentifiedImageError:
        raise InputError(
            f"{path} is damaged or in a format that Pillow cannot read; save it as PNG or JPEG"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read ({error}); replace or remove it") from error


def as_seen(image: Image.Image) -> Image.Image:
    """Upright 8-bit sRGB, with transparent parts on white. It may turn `image` in place."""
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":
        image = _deep_grey_to_8_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    image = _to_srgb(image, profile) if profile else image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _deep_grey_to_8_bits(image: Image.Image) -> Image.Image:
    values = np.asarray(image, dtype=np.float32)
    # 32-bit modes state no range: take the smallest usual one that holds the values.
    ranges = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
    white = next((limit for limit in ranges if values.max() <= limit), 2**31 - 1)
    if "transparency" in image.info:
        values = np.where(values == image.info["transparency"], white, values)
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in ImageCms.getProfileDescription(source).lower():
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):
        pass  # Viewers too show an image with a broken profile as it is stored.
    return image.convert("RGB")


def to_square(image: Image.Image, size: int) -> np.ndarray:
    return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


def read_each(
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


def read_all(read: Callable[[Path], Result], paths: Iterable[Path]) -> list[Result]:
    """One error names all the files that fail, so that they can be mended in one go."""
    results, problems = read_each(read, paths)
    if problems:
        first, *others = problems
        names = [path.name for path in others[:MOST_NAMED]] + ["..."] * (len(others) > MOST_NAMED)
        more = f". {len(others)} more cannot be used: {', '.join(names)}"
        raise InputError(problems[first] + more * bool(others))
    return list(results.values())


def read_squares(paths: Iterable[Path], size: int) -> np.ndarray:
    return np.stack(read_all(lambda path: to_square(open_image(path), size), paths))


def grid(rows: Iterable[Iterable[np.ndarray]]) -> Image.Image:
    return Image.fromarray(np.concatenate([np.concatenate(list(row), 1) for row in rows]))


def encode_image(image: Image.Image, file_format: str = "PNG") -> bytes:
    buffer = io.BytesIO()
    # On faces, run-length coding is as small as the default and twice as fast.
    image.save(buffer, file_format, compress_type=zlib.Z_RLE, quality=90)
    return buffer.getvalue()
