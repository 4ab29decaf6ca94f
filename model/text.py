"""Keeps users' names of files and variants as text wherever they are shown."""

import re

# C0 and C1 controls, line separators, the marks that reorder text, and bytes that are no UTF-8.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with each control character spelled as its escape."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
