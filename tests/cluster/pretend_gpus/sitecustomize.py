"""In a process that has this folder on its path, a trial that holds a GPU trains on the CPU."""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


class _Loader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        module.usable_gpu = lambda: module.CPU


class _Finder:
    @staticmethod
    def find_spec(name, path=None, _target=None):
        if name != "trainables.devices":
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = _Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder)
