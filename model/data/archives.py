"""Unpacks a zip or tar file, within limits and never outside its folder."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from model.errors import InputError

MAX_ARCHIVE_BYTES, MAX_ARCHIVE_FILES = 50 * 2**30, 500_000

_DAMAGED = zipfile.BadZipFile, tarfile.TarError, RuntimeError, EOFError, zlib.error, lzma.LZMAError


def unpack(archive: Path, folder: Path) -> None:
    try:
        (_untar if tarfile.is_tarfile(archive) else _unzip)(archive, folder)
    except (*_DAMAGED, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # Those of gzip and bz2 have no number.
            raise
        raise InputError(f"{archive} is no readable zip or tar file ({error})") from error


def _unzip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check_limits(path, len(members), sum(member.file_size for member in members))
        for member in members:
            member.filename = member.filename.replace("\\", "/")  # As PowerShell 5 writes them.
        archive.extractall(folder, members)


def _untar(path: Path, folder: Path) -> None:
    """In one pass, since a compressed tar file has no index. Links become copies."""
    size = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            size += member.size
            _check_limits(path, count, size)
            if not (member.isfile() or member.islnk() or member.issym()):
                continue
            parts = PurePosixPath(member.name.lstrip("/")).parts
            if ".." in parts:
                raise InputError(f"{path} holds {member.name}, which leads out of it; repack it")
            try:
                content = archive.extractfile(member)
            except KeyError:
                content = None
            if content is None:
                raise InputError(f"{path} holds {member.name} only as a link; repack it with -h")
            target = folder.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)
                size += file.tell() - member.size


def _check_limits(path: Path, files: int, size: int) -> None:
    if size > MAX_ARCHIVE_BYTES or files > MAX_ARCHIVE_FILES:
        raise InputError(
            f"{path} holds at least {files:,} files of {size:,} bytes; the limits are "
            f"{MAX_ARCHIVE_FILES:,} and {MAX_ARCHIVE_BYTES:,}. Unpack it and give the folder"
        )
