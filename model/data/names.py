"""What a file's name says: which picture it is, and for the public sets whom it shows."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePath

_DOMAIN_MARK = re.compile(r"^(sketch|photo)[\s_-]*(?=[\d\s_-])|[\s_-]+(sketch|photo|sz1)$")
_DOMAIN_WORD = re.compile(r"sketch(es)?|photos?")
_LETTER_MARK = re.compile(r"_([ab])$")
_CUFS_REDRAWN = re.compile(r"^([fm])2(?=-\d{3}-\d+)")
_CUFS = re.compile(r"([fmw]\d?)p?-(\d{3})-(\d+)")
_XM2VTS = re.compile(r"(\d{3})_[1-4]_[12](?!\d).*")
_FERET = re.compile(r"(\d{5})(?:[a-z]{2}\d{3}[a-z]?_\d{6}|_\d{6}_[a-z]{2}).*")


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def name_keys(paths: Sequence[PurePath]) -> list[str]:
    """The names without what only marks them as sketches or photos. Fingerprints hold these."""
    stems = [folded(path.stem) for path in paths]
    # 7_A pairs with 7_B only where a whole folder bears one letter; elsewhere it is part of a name.
    letters = {match and match[1] for match in map(_LETTER_MARK.search, stems)}
    if letters in ({"a"}, {"b"}):
        stems = [stem[:-2] for stem in stems]
    # F2-005-01-sz1 shows f-005-01; f1-005-01 is another.
    return [_CUFS_REDRAWN.sub(r"\1", _DOMAIN_MARK.sub("", stem).strip(" _-")) for stem in stems]


def subfolder_key(path: PurePath) -> str:
    """Equal for sketch1/x.png and photo1/x.jpg."""
    parts = (_DOMAIN_WORD.sub("", folded(part)).strip(" _-") for part in path.parent.parts)
    return "/".join(filter(None, parts))


def public_people(keys: Sequence[str]) -> list[str | None]:
    """Whom each name shows, if it is in the form of CUHK, AR, XM2VTS or FERET."""
    cufs = [_CUFS.fullmatch(key) for key in keys]
    # CUHK's m-008-01 is not AR's m-008-1. Copies of AR that count 01 to 26 have no such shot.
    has_ar = any(match and len(match[3]) == 1 for match in cufs)
    people: list[str | None] = []
    for key, match in zip(keys, cufs, strict=True):
        if match:
            source = "AR" if has_ar and not match[3].startswith("0") else "CUFS"
            people.append(f"{source} {match[1]}-{match[2]}")
        elif match := _XM2VTS.fullmatch(key):
            people.append(f"XM2VTS {match[1]}")
        else:
            people.append(f"FERET {match[1]}" if (match := _FERET.fullmatch(key)) else None)
    return people


def without_artist_letter(key: str) -> str:
    """AR's Mp-002-1 is drawn from m-002-1."""
    return f"{match[1]}-{match[2]}-{match[3]}" if (match := _CUFS.fullmatch(key)) else key
