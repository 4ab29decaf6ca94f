"""The CSV file in which a user says what pairs, who is who, and which split they are in."""

import collections
import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from model.data.layout import DOMAINS, Role
from model.data.names import folded, name_keys
from model.data.people import is_personal_name, name_people
from model.data.picture import Picture, PictureFile
from model.errors import InputError
from model.outputs import SEARCHED_BYTES, signature_of

OWN_NAME = "pairs.csv"
"""As `hpo data --to` writes it."""

SIGNATURE = signature_of("data")

_COLUMNS = {
    **dict.fromkeys(("sketch", "sketches"), "sketches"),
    **dict.fromkeys(("photo", "photos"), "photos"),
    **dict.fromkeys(("person", "persons", "people", "subject", "identity"), "person"),
    **dict.fromkeys(("split", "subset", "partition", "phase"), "split"),
}
_UNKNOWN = {"n/a", "#n/a", "na", "nan", "null", "none", "unknown", "-", "?"}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval"), "test"),
}


def is_own(path: Path) -> bool:
    """Whether `hpo data` wrote it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(SEARCHED_BYTES)


def read_pairs(path: Path, images: dict[Path, Path], roles: dict[Path, Role]) -> list[Picture]:
    """`images` gives each file's path within the data, and `roles` what its folder holds."""
    finder = _Finder(images, roles)
    pictures: list[Picture] = []
    rows_seen, keys_taken = set(), set()
    people: dict[Path, tuple[str, int]] = {}
    for line, row in _rows(path):
        try:
            split = _split_named(row.get("split", ""))
            files = {d: finder.find(row[d], d, split) for d in DOMAINS if row.get(d)}
            split = split or _split_of_folders(files, roles)
            if len(set(files.values())) < len(files):
                raise InputError(f"{row['photos']} is both the sketch and the photo")
            person = _person_named(row.get("person", ""))
            for file in files.values() if person else ():
                if (earlier := people.setdefault(file, (person, line)))[0] != person:
                    raise InputError(f"{file.name} shows {earlier[0]} in line {earlier[1]}")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        if not files or (identity := (split, *files.items())) in rows_seen:
            continue
        rows_seen.add(identity)
        last = files.get("photos") or files["sketches"]
        names = name_keys([last])[0], folded(images[last].as_posix()), f"{last.name} {line}"
        key = next(name for name in names if (split, name) not in keys_taken)
        keys_taken.add((split, key))
        pictures += [Picture(PictureFile(file), split, d, key) for d, file in files.items()]
    for domain in DOMAINS:
        if not any(picture.domain == domain for picture in pictures):
            raise InputError(f"{path} lists no {domain}")
    _name_people(pictures, {file: person for file, (person, _) in people.items()})
    return pictures


def _name_people(pictures: list[Picture], given: dict[Path, str]) -> None:
    name_people(pictures)
    for picture in pictures:
        if person := given.get(picture.path):
            picture.person = f"person {person}"
            picture.public_person = person if is_personal_name(person) else picture.public_person


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Below the header, which may follow a title."""
    if not path.is_file():
        raise InputError(f"there is no file {path} for data.pairs")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                header = [_COLUMNS.get(_column_word(cell)) for cell in cells]
                if set(DOMAINS) <= set(header):
                    break
            else:
                continue
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path} has two columns for {twice[0]}; rename one")
            for cells in reader:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{path}, line {reader.line_num}: it has more cells than the header; "
                        f"put a name that holds {delimiter!r} in quotes"
                    )
                named = zip(header, cells, strict=False)
                yield reader.line_num, {name: cell.strip() for name, cell in named if name}
            return
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    raise InputError(f"{path} needs a header such as sketch,photo or sketch,photo,person,split")


def _column_word(cell: str) -> str:
    return re.sub(r"[\s_-]*(file ?name|file|path|name|id)$", "", folded(cell).strip())


def _person_named(cell: str) -> str:
    """A spreadsheet may write one number as 7, 007 and 7.0."""
    person = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    return "" if person in _UNKNOWN else re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", person)


def _split_named(word: str) -> str | None:
    if word and folded(word) not in _SPLITS:
        raise InputError(f"the split {word} is none of train, validation and test")
    return _SPLITS.get(folded(word))


def _split_of_folders(files: dict[str, Path], roles: dict[Path, Role]) -> str:
    splits = {role.split for file in files.values() if (role := roles.get(file)) and role.split}
    if len(splits) > 1:
        raise InputError(
            f"its files lie in folders for {' and '.join(sorted(splits))}; move one, or add a "
            "column named split"
        )
    return splits.pop() if splits else "train"


class _Finder:
    """Finds a file by the end of its path, so that the list holds wherever the data is moved."""

    def __init__(self, images: dict[Path, Path], roles: dict[Path, Role]) -> None:
        self.roles = roles
        self.by_end: dict[tuple[str, ...], list[Path]] = collections.defaultdict(list)
        self.by_whole: dict[tuple[str, ...], list[Path]] = collections.defaultdict(list)
        for file, relative in images.items():
            for form in relative, relative.with_suffix(""):
                parts = tuple(map(folded, form.parts))
                self.by_whole[parts].append(file)
                for start in range(len(parts)):
                    self.by_end[parts[start:]].append(file)

    def find(self, name: str, domain: str, split: str | None) -> Path:
        parts = tuple(part for part in re.split(r"[/\\]", folded(name)) if part not in ("", "."))
        longer = (self.by_whole.get(parts[start:]) for start in range(1, len(parts)))
        found = self.by_whole.get(parts) or self.by_end.get(parts) or next(filter(None, longer), [])
        if not found:
            raise InputError(f"there is no image {name} in the data")
        own = [f for f in found if f not in self.roles or self.roles[f].domain == domain]
        found = own if own or len(parts) == 1 else found
        if not found:
            raise InputError(f"{name} is not among the {domain}; are the columns swapped?")
        found = [f for f in found if f in self.roles and self.roles[f].split == split] or found
        if len(found) > 1:
            raise InputError(f"{name} could be {found[0]} or {found[1]}; give more of its path")
        return found[0]
