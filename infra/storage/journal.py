"""A journal as it is stored: one file, and numbered parts that S3 needs since it cannot append."""

from collections.abc import Mapping
from dataclasses import dataclass

from infra.errors import JournalDamaged

JOURNAL = "ledger.jsonl"
PARTS = "ledger-parts"


@dataclass(frozen=True)
class StoredJournal:
    content: bytes
    """Every whole line that is there."""
    damage: str | None

    def undamaged(self) -> bytes:
        if self.damage:
            raise JournalDamaged(self.damage, self.content)
        return self.content


def part_name(number: int) -> str:
    return f"{number:010}"


def part_sizes(sizes: Mapping[str, int]) -> dict[int, int]:
    """By number, without any stray file."""
    return {int(name): size for name, size in sizes.items() if name.isdecimal() and len(name) == 10}


def assemble(
    uri: str, merged: bytes | None, first: int | None, parts: Mapping[int, bytes]
) -> StoredJournal:
    """`first` is the first part that `merged` lacks. Copies made through a disk have lost it."""
    end = max(parts, default=-1) + 1
    if first is None:
        first = min((n for n, lines in parts.items() if lines not in (merged or b"")), default=end)
    following = sorted(number for number in parts if number >= first)
    gap = next((wanted for wanted, n in enumerate(following, first) if wanted != n), None)
    files = {JOURNAL: (merged or b"").rstrip(b" ")}
    files |= {f"{PARTS}/{part_name(number)}": parts[number] for number in following}
    cut = [name for name, lines in files.items() if lines != _whole_lines(lines)]

    problem = None
    if merged is None and parts:
        problem = f"{JOURNAL} is missing"
    elif gap is not None:
        problem = f"{PARTS}/{part_name(gap)} is missing"
    elif cut and any(parts[number] for number in following):  # Else a crash tore the last line.
        problem = f"{cut[0]} is cut short"
    content = b"".join(map(_whole_lines, files.values()))
    return StoredJournal(content, problem and f"{uri}/{problem}")


def _whole_lines(content: bytes) -> bytes:
    return content[: content.rfind(b"\n") + 1]
