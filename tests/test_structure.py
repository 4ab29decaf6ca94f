"""The design's rules that import-linter cannot state."""

import dataclasses
import graphlib
import re

import grimp
import pytest

from model.method import BUILT_IN, Method
from model.method_import import known_method
from tests.support import REPOSITORY
from trainables import PACKAGES

# These are also plain words of imaging, statistics and Matplotlib.
PLAIN_WORDS = {"width", "alpha", "beta", "jitter"}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count. Those for type annotations alone never run."""
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert set(order) == graph.modules


@pytest.mark.parametrize("name", BUILT_IN)
def test_only_a_methods_folder_and_the_presets_name_its_fields(name):
    method = known_method(name)
    shared = {field.name for field in dataclasses.fields(Method)}
    own = {field.name for field in dataclasses.fields(method)} - shared
    plain = "|".join(own & PLAIN_WORDS)
    named = re.compile(
        rf"\b({'|'.join(own - PLAIN_WORDS)})\b|(config|base|params)(\.|\[\"|\.get\(\")({plain})\b"
    )
    folder = REPOSITORY.joinpath(*method.__module__.split(".")[:-1])
    found = {
        f"{path.relative_to(REPOSITORY)}: {match[0]}"
        for package in PACKAGES
        for path in (REPOSITORY / package).rglob("*")
        if path.suffix in (".py", ".html", ".md") and folder not in path.parents
        for match in named.finditer(path.read_text())
    }
    assert not found
