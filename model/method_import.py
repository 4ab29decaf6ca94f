"""From a method's name to its class. Only what a user passes to a command is ever imported."""

import dataclasses
import difflib
import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from model.errors import InputError
from model.method import BUILT_IN, DEFAULT_METHOD, Method

_IMPORT_PATH = re.compile(r"\w+(\.\w+)*:\w+")

_imported: dict[str, type[Method]] = {}
_user_modules: dict[str, ModuleType] = {}


class MethodNotGiven(InputError):
    """A stored study or file names a user's method, and the command was not given that method."""


def import_method(written: str, folders: Iterable[Path] = ()) -> type[Method]:
    """A built-in name, or `package.module:Name` as installed or in one of `folders`."""
    if (name := written.casefold().replace("_", "-")) in BUILT_IN:
        return known_method(name)
    if not _IMPORT_PATH.fullmatch(written):
        close = difflib.get_close_matches(name, BUILT_IN, 1)
        raise InputError(
            f"method: {written} is none of {', '.join(BUILT_IN)} or package.module:Name"
            + (f"; did you mean {close[0]}?" if close else "")
        )
    folders = [folder.resolve() for folder in folders]
    # Last on the path, so that no stray file there shadows a library.
    added = [str(folder) for folder in folders if str(folder) not in sys.path]
    before = set(sys.modules)
    sys.path += added
    importlib.invalidate_caches()
    try:
        found = pkgutil.resolve_name(written)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise InputError(
            f"method: cannot import {written} ({type(error).__name__}: {error}); modules are "
            "looked for among those installed, beside the study file and in the working directory"
        ) from error
    finally:
        sys.path[:] = [entry for entry in sys.path if entry not in added]
    _check(found, written)
    for name in {*sys.modules.keys() - before, found.__module__}:
        if any(_lies_directly_in(folder, sys.modules[name]) for folder in folders):
            _user_modules[name] = sys.modules[name]
    _imported[found.name()] = found
    return found


def known_method(name: str) -> type[Method]:
    """For names from ledgers and files: a built-in, or one that `import_method` has imported."""
    if name in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name])
    if name not in _imported:
        raise MethodNotGiven(
            f"this needs the code of the method {name}, which is never imported on a stored "
            f"file's word; if you trust it, add --method {name}"
        )
    return _imported[name]


def method_name(stored: dict[str, Any]) -> str:
    return stored.get("method", DEFAULT_METHOD)  # Format 1 knew no other.


def stored_config(stored: dict[str, Any]) -> Method:
    """The inverse of `Method.as_dict`."""
    return known_method(method_name(stored)).from_dict(stored)


def user_modules() -> list[ModuleType]:
    """The modules of imported methods that are not installed, and so must travel to workers."""
    return list(_user_modules.values())


def _check(found: Any, written: str) -> None:
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"method: {written} is no subclass of hpo.Method")
    if inspect.get_annotations(found) and "__dataclass_fields__" not in vars(found):
        raise InputError(f"method: {written} needs @dataclass(frozen=True) to have its fields")
    for field in dataclasses.fields(found):
        if field.default is dataclasses.MISSING:
            raise InputError(
                f"method: {written}.{field.name} needs a plain default, which trial 0 trains with"
            )


def _lies_directly_in(folder: Path, module: ModuleType) -> bool:
    """A virtual environment below the folder holds installed modules, which do not count."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return bool(file) and folder.joinpath(*module.__name__.split(".")) in (
        Path(str(file)).resolve().with_suffix(""),
        Path(str(file)).resolve().parent,
    )
