"""The working size of images: one side of a square, or a width and a height."""

Size = int | tuple[int, int]


def width_and_height(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def shown_size(size: Size) -> str:
    return str(size) if isinstance(size, int) else f"{size[0]}x{size[1]}"
