"""A table for the terminal, which cuts no cell short."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

GAP = "  "


def text_table(columns: Sequence[Sequence[str]], width: float) -> str:
    """Each column starts with its heading. What does not fit goes below, with the first again."""
    first, *others = (_padded(column) for column in columns)
    blocks = [[first]]
    for column in others:
        headings = GAP.join(each[0] for each in (*blocks[-1], column))
        if cell_len(headings) > width and len(blocks[-1]) > 1:
            blocks.append([first])
        blocks[-1].append(column)
    return "\n\n".join(
        "\n".join(GAP.join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
    )


def _padded(column: Sequence[str]) -> list[str]:
    widest = max(map(cell_len, column))
    return [set_cell_size(cell, widest) for cell in column]
