"""Sorts other programs' results: which files are generated, which real, and what pairs."""

import re
from pathlib import Path

from model.data.cyclegan_layout import written_stems
from model.data.dataset import Split
from model.data.folders import image_files
from model.data.pairing import pair_rows
from model.errors import InputError

_ROLES = {
    **dict.fromkeys(("fake", "generated", "outputs", "pred", "synthesized_image"), "fake"),
    **dict.fromkeys(("real", "targets", "gt", "real_image"), "real"),
    **dict.fromkeys(("rec", "idt", "inputs", "input", "input_label"), "other"),
}
_WORDS = "|".join(sorted(_ROLES, key=len)[::-1])
_ENDING = re.compile(rf"(.+?)[_-]({_WORDS})(?:_([ab]))?", re.IGNORECASE)
_SUBFOLDER = re.compile(r"(fake|real|rec|idt)_([ab])", re.IGNORECASE)
_FOLDER_OF_A = re.compile(r"((train|val|test|real)_?)?a", re.IGNORECASE)

Named = dict[Path, Path]
"""Each file, and its path without what says its role."""


def generated_and_real(
    generated: Path, real: Path
) -> tuple[list[Path], list[Path], list[tuple[Path, Path]]]:
    """The two folders may be one, as CycleGAN and pix2pix write their results."""
    made, given = _by_role(generated, real), _by_role(real, generated)
    letter = _letter(made, "a" if _FOLDER_OF_A.fullmatch(real.resolve().name) else "b")
    fakes = _generated(made, letter, generated)
    roles = {role for role, _ in given}
    if not ("fake" in roles or {"real", "other"} <= roles or any(mark for _, mark in given)):
        reals = {path: name for named in given.values() for path, name in named.items()}
    else:
        # CycleGAN's `--model test` calls its input 7_real.png.
        plain = given.get(("real", ""), {})
        plain = {path: name for path, name in plain.items() if not path.stem.endswith("_real")}
        reals = given.get(("real", letter or "b")) or plain or given.get(("", ""), {})
        if not reals:
            raise InputError(
                f"{real} holds generated images or inputs, and no real ones to compare with, such "
                f"as 7_real_{(letter or 'b').upper()}.png; give the folder of the real images"
            )
    rows = pair_rows(list(fakes.values()), list(reals.values()))
    first, second = list(fakes), list(reals)
    return first, second, [(first[row], second[partner]) for row, partner in rows]


def generated_for_split(
    folder: Path, split: Split, direction: str = "sketch-to-photo"
) -> tuple[list[Path], dict[int, Path]]:
    """The generated files, and the file for each row of the split's inputs that has one."""
    backwards = direction == "photo-to-sketch"
    made = _by_role(folder)
    fakes = _generated(made, _letter(made, "a" if backwards else "b"), folder)
    order = slice(None, None, -1 if backwards else 1)
    inputs, targets = [split.sketch_names, split.photo_names][order]
    written = [f"{stem}.png" for stem in written_stems(split)[order][0]]
    files, best, problem = list(fakes), dict[int, Path](), None
    for names in inputs, written, targets[: split.pair_count]:
        unique = list(dict.fromkeys(names))  # A list of pairs may name a file twice.
        try:
            rows = pair_rows(list(fakes.values()), [Path(name) for name in unique])
        except InputError as error:
            problem = problem or error
            continue
        found = {unique[row]: files[file] for file, row in rows}
        if len(found) > len(set(best.values())):
            best = {row: found[name] for row, name in enumerate(names) if name in found}
    if problem and not best:
        raise problem
    return files, best


def _by_role(folder: Path, other: Path | None = None) -> dict[tuple[str, str], Named]:
    """By role and letter, either of which may be empty. `other` is left out if it lies within."""
    paths, whole = image_files(folder), folder.resolve()
    if other and whole in other.resolve().parents:
        inner = folder / other.resolve().relative_to(whole)
        paths = [path for path in paths if not path.is_relative_to(inner)]
    found: dict[tuple[str, str], Named] = {}
    for path in paths:
        word, letter, name = "", "", path
        if ending := _ENDING.fullmatch(path.stem):
            word, letter, name = ending[2], ending[3] or "", path.with_stem(ending[1])
        elif subfolder := _SUBFOLDER.fullmatch(path.parent.name):
            word, letter, name = subfolder[1], subfolder[2], path.parent.parent / path.name
        found.setdefault((_ROLES.get(word.lower(), ""), letter.lower()), {})[path] = name
    return found


def _letter(made: dict[tuple[str, str], Named], wanted: str) -> str:
    """pix2pix calls its output fake_B in either direction."""
    letters = [letter for role, letter in made if role == "fake"]
    return wanted if wanted in letters else max(letters, default="")


def _generated(made: dict[tuple[str, str], Named], letter: str, folder: Path) -> Named:
    fakes = made.get(("fake", letter)) or made.get(("", ""), {})
    if made and not fakes:
        example = next(iter(next(iter(made.values()))))
        raise InputError(
            f"{folder} holds no generated images, only such as {example.name}; are the folders "
            "swapped?"
        )
    return fakes
