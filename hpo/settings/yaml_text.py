"""Reads YAML with every scalar as text, and remembers the line of each key.

The settings' types then decide what `2e-4`, `yes` or `007` mean, and YAML's guesses play no part.
"""

from typing import Any

import yaml

from model.errors import InputError

MOST_BYTES, MOST_VALUES, DEEPEST = 2**20, 100_000, 20

Place = tuple[str, ...]


def parse(text: bytes | str, source: str) -> tuple[Any, dict[Place, int]]:
    lines: dict[Place, int] = {}
    visited = 0

    def build(node: yaml.Node, place: Place) -> Any:
        nonlocal visited
        visited += 1
        if visited > MOST_VALUES or len(place) > DEEPEST:
            raise InputError(f"{source} expands to over {MOST_VALUES:,} values or {DEEPEST} levels")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [build(item, (*place, str(index))) for index, item in enumerate(node.value)]
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in own:
                first = lines[*place, name]
                raise InputError(
                    f"{source}, line {line}: {name} is given twice (also line {first})"
                )
            lines[*place, name] = line
            built = build(value, (*place, name))
            if key.tag.endswith(":merge") and isinstance(built, dict):
                inherited = built | inherited
            else:
                own[name] = built
        return inherited | own

    try:
        # Editors and shells often leave an empty document after the last `---`.
        documents = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{source}, line {line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text[: error.position].count(b"\n" if isinstance(text, bytes) else "\n") + 1  # type: ignore[arg-type]
        raise InputError(
            f"{source}, line {line}: this is no UTF-8 text; save it as UTF-8"
        ) from None
    except RecursionError:
        raise InputError(f"{source} is nested over {DEEPEST} levels deep") from None
    if len(documents) > 1:
        raise InputError(
            f"{source}, line {documents[1].start_mark.line + 1}: a second document starts"
        )
    return build(documents[0], ()) if documents else None, lines
