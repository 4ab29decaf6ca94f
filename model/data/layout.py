"""Works out which folder holds which split's sketches and photos."""

import re
import zipfile
import zlib
from pathlib import Path

from model.data.folders import image_files, visible_entries
from model.errors import InputError

SPLITS = ("train", "validation", "test")
DOMAINS = ("sketches", "photos")
MAX_ARCHIVE_BYTES, MAX_ARCHIVE_FILES = 50 * 2**30, 500_000
MAX_DEPTH = 4

Folders = dict[tuple[str, str], Path]

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_DOMAIN_WORDS = {
    "sketch": "sketches",
    "sketches": "sketches",
    "photo": "photos",
    "photos": "photos",
}
_FILLERS = ("cuhk", "cufs", "cropped", "images", "set")
_WORDS = "|".join(sorted([*_SPLIT_WORDS, *_DOMAIN_WORDS, *_FILLERS, "a", "b"], key=len)[::-1])


def find_folders(root: Path, a_is_sketch: bool = True) -> Folders:
    if not root.is_dir():
        raise InputError(f"there is no folder or zip file {root}")
    letters = dict(zip("ab" if a_is_sketch else "ba", DOMAINS, strict=True))
    found: Folders = {}

    def search(folder: Path, split: str | None, domain: str | None, depth: int) -> None:
        children = [entry for entry in visible_entries(folder) if entry.is_dir()]
        named = {child: _meaning(child.name, _DOMAIN_WORDS | letters) for child in children}
        # Below a folder such as photos/, only a missing split is still looked for.
        narrows = any((s and not split) or (d and not domain) for s, d in named.values())
        if domain and not narrows:
            key = (split or "train", domain)
            if key in found:
                raise InputError(
                    f"both {found[key]} and {folder} look like the {key[0]} {domain}; "
                    "name the folders one by one under data.folders"
                )
            if image_files(folder):
                found[key] = folder
        elif depth < MAX_DEPTH:
            for child, (its_split, its_domain) in named.items():
                search(child, its_split or split, its_domain or domain, depth + 1)

    search(root, None, None, 0)
    for domain in DOMAINS:
        if not any(found_domain == domain for _, found_domain in found):
            raise InputError(
                f"found no {domain} in {root}; it needs folders of images such as sketches/ and "
                "photos/, train/sketches and train/photos, or trainA and trainB"
            )
    return found


def _meaning(name: str, domain_words: dict[str, str]) -> tuple[str | None, str | None]:
    letters = re.sub(r"[\s_-]", "", name.casefold())
    words = re.findall(_WORDS, letters)
    if "".join(words) != letters:
        return None, None
    splits = [_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS]
    domains = [domain_words[word] for word in words if word in domain_words]
    return splits[0] if len(splits) == 1 else None, domains[0] if len(domains) == 1 else None


def unpack(archive_path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive_path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_ARCHIVE_BYTES or len(members) > MAX_ARCHIVE_FILES:
                raise InputError(
                    f"{archive_path} holds {len(members):,} files of {size:,} bytes; the limits "
                    f"are {MAX_ARCHIVE_FILES:,} and {MAX_ARCHIVE_BYTES:,}. Unpack it and give "
                    "the folder"
                )
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # As PowerShell 5 writes them.
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, RuntimeError, zlib.error) as error:
        raise InputError(f"{archive_path} is no readable zip file ({error})") from error
