"""The rules by which a sketch's name pairs with a photo's.

Equal names pair first. Each looser rule then sees only what is left, and counts only if it
explains much of that, so that a chance likeness of two names makes no pair.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterable

from model.data.names import without_artist_letter
from model.errors import InputError

Names = dict[int, str]
"""By the file's place in its list."""

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_LEADING_NUMBER = re.compile(r"\D*\d+")
_KINDS_OF_PICTURE = {
    *("sketch", "sketches", "sk", "skt", "s", "drawing", "draw", "pencil", "artist", "composite"),
    *("photo", "photos", "ph", "p", "image", "img", "im", "picture", "pic", "face", "mugshot"),
    *("a", "b", "real", "gt", "target", "input", "fake", "generated", "gen", "output", "out"),
    *("pred", "result", "drawn", "drw", "art", "line", "portrait", "photograph", "pho", "mug"),
    *("subject", "person", "id", "frontal", "hand", "forensic", "viewed", "cropped", "aligned"),
}
_SEXES = {"f", "m", "w", "female", "male", "woman", "man", "women", "men"}


def pair_names(
    names: tuple[Names, Names], refuse: Callable[[int, int, int], InputError]
) -> list[tuple[int, int]]:
    """`refuse` makes the error for a side's two files that could have the same partner."""
    left, pairs = [dict(found) for found in names], []
    fewest = min(2, *map(len, names))
    for rule in _as_written, _as_drawn, _varying_part, _leading_number:
        if not all(left):
            break
        rows: list[dict[str, list[int]]] = [collections.defaultdict(list) for _ in left]
        for found, keyed in zip(rows, rule(*left), strict=True):
            for row, key in keyed.items():
                found[key].append(row)
        shared = [key for key in rows[0] if key in rows[1]]
        is_guess = rule in (_varying_part, _leading_number)
        if is_guess and len(shared) < max(fewest, min(map(len, left)) / 2):
            continue
        for key in shared:
            for side in 0, 1:
                if len(rows[side][key]) > 1:
                    raise refuse(side, *rows[side][key][:2])
                del left[side][rows[side][key][0]]
            pairs.append((rows[0][key][0], rows[1][key][0]))
    return pairs


def _as_written(first: Names, second: Names) -> list[Names]:
    return [first, second]


def _as_drawn(first: Names, second: Names) -> list[Names]:
    return [{row: without_artist_letter(n) for row, n in side.items()} for side in (first, second)]


def _varying_part(first: Names, second: Names) -> list[Names]:
    """Drops separators, leading zeros and the words that nearly all names of a side share."""
    sides = [
        {row: _TOKEN.findall(without_artist_letter(name)) for row, name in side.items()}
        for side in (first, second)
    ]
    constant = [_constant_words(list(side.values())) for side in sides]
    sexed = all(any(_SEXES.intersection(tokens) for tokens in side.values()) for side in sides)
    kept = (constant[0] & constant[1]) | (_SEXES if sexed else set())
    dropped = [words - kept for words in constant]
    keyed = [
        {
            row: " ".join(token.lstrip("0") or "0" for token in tokens if token not in words)
            for row, tokens in side.items()
        }
        for side, words in zip(sides, dropped, strict=True)
    ]
    found = [set(side.values()) for side in keyed]
    # Any two numbered folders agree this far, so two of three further signs are asked for.
    irregular = not all(map(_is_running_count, found))
    as_many = max(map(len, found)) - len(found[0] & found[1]) <= max(1, len(found[0]) / 5)
    # A word after the number describes the picture; one before it may name another series.
    same_series = all(
        words & _before_last_number(side.values()) <= _KINDS_OF_PICTURE
        for side, words in zip(sides, dropped, strict=True)
    )
    if irregular + as_many + same_series < 2:
        return [{}, {}]
    return [{row: key for row, key in side.items() if key} for side in keyed]


def _constant_words(names: list[list[str]]) -> set[str]:
    counts = collections.Counter(word for tokens in names for word in set(tokens))
    constant = {word for word, n in counts.items() if n >= 0.9 * len(names) and word.isalpha()}
    return constant if len(names) > 1 else constant & _KINDS_OF_PICTURE


def _before_last_number(names: Iterable[list[str]]) -> set[str]:
    return {word for tokens in names for word in itertools.dropwhile(str.isalpha, tokens[::-1])}


def _is_running_count(keys: set[str]) -> bool:
    """Whether the number that varies most goes up in even steps, but for some gaps."""
    columns = itertools.zip_longest(*(re.findall(r"\d+", key) for key in keys))
    numbers = max(({int(n) for n in column if n} for column in columns), key=len, default=set())
    steps = collections.Counter(b - a for a, b in itertools.pairwise(sorted(numbers)))
    return bool(numbers) and max(steps.values(), default=0) >= steps.total() / 3


def _leading_number(first: Names, second: Names) -> list[Names]:
    """One side's whole name, which ends in a number, begins the other's: 00001, 00001fb010."""
    for short, long in (first, second), (second, first):
        whole = {row: name for row, name in short.items() if _LEADING_NUMBER.fullmatch(name)}
        starts = {
            row: start[0]
            for row, name in long.items()
            if (start := _LEADING_NUMBER.match(name)) and start[0] != name
        }
        if set(whole.values()) & set(starts.values()):
            return [whole, starts] if short is first else [starts, whole]
    return [{}, {}]
