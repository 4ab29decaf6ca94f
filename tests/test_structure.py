"""The design's rules that import-linter cannot state."""

import dataclasses
import graphlib
import re

import grimp

from model.method import BUILT_IN, Method
from model.method_import import known_method
from tests.support import REPOSITORY
from trainables import PACKAGES

# These are also plain words of imaging, statistics, PyTorch and Matplotlib.
PLAIN_WORDS = {"width", "alpha", "beta", "jitter", "dropout", "shift"}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count. Those for type annotations alone never run."""
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert set(order) == graph.modules


def test_only_a_methods_folder_and_the_presets_name_its_fields():
    def fields_of(method):
        return {field.name for field in dataclasses.fields(method)}

    by_folder = {
        REPOSITORY.joinpath(*method.__module__.split(".")[:-1]): fields_of(method)
        for method in map(known_method, BUILT_IN)
    }
    found = set()
    for path in (path for package in PACKAGES for path in (REPOSITORY / package).rglob("*")):
        if path.suffix in (".py", ".html", ".md"):
            allowed = by_folder.get(path.parent, fields_of(Method))
            foreign = set().union(*by_folder.values()) - allowed
            distinct, plain = "|".join(foreign - PLAIN_WORDS), "|".join(foreign & PLAIN_WORDS)
            named = rf"\b({distinct})\b|(config|base|params)(\.|\[\"|\.get\(\")({plain})\b"
            found |= {f"{path.name}: {match[0]}" for match in re.finditer(named, path.read_text())}
    assert not found
