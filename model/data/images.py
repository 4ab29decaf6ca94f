"""Reads an image file as a person sees it."""

import io
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps, PngImagePlugin

from model.errors import InputError
from model.size import Size, width_and_height

MAX_PIXELS = 150_000_000


def _open_heif(file: IO[bytes], name: str | bytes) -> ImageFile.ImageFile:
    import pillow_heif  # Only here, so that a bare GPU machine reads the other formats.

    return pillow_heif.HeifImageFile(file, name)


_EXTENSIONS = Image.registered_extensions()  # Loads Pillow's own readers, which so come first.
Image.register_open("HEIF", _open_heif, lambda start: start[4:8] == b"ftyp")
# Pillow lists these too, but they are documents, videos or data, or start another program.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
_FORMATS = [name for name in Image.ID if name not in _NOT_PICTURES]
SUFFIXES = {suffix for suffix, name in _EXTENSIONS.items() if name in _FORMATS}
# JPEG XL counts as an image, so that it is named and not silently left out.
SUFFIXES |= {".heic", ".heif", ".hif", ".jxl"}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(path: Path) -> Image.Image:
    too_large = InputError(f"{path} has over {MAX_PIXELS:,} pixels, the limit; scale it down")
    try:
        with Image.open(path, formats=_FORMATS) as stored:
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


def resized(image: Image.Image, size: Size) -> np.ndarray:
    return np.array(image.resize(width_and_height(size), Image.Resampling.BICUBIC))


def grid(rows: Iterable[Iterable[np.ndarray]]) -> Image.Image:
    return Image.fromarray(np.concatenate([np.concatenate(list(row), 1) for row in rows]))


def encode_image(image: Image.Image, file_format: str = "PNG", signature: str = "") -> bytes:
    """A PNG keeps `signature` as its Software field."""
    buffer, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    if signature:
        notes.add_text("Software", signature)
    # On faces, run-length coding is as small as the default and twice as fast.
    image.save(buffer, file_format, compress_type=zlib.Z_RLE, quality=90, pnginfo=notes)
    return buffer.getvalue()
