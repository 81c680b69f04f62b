"""Loads the libraries in kernfit_libraries.txt by their paths, just before their package is imported.

`kernfit fix` wrote this, because those packages do not look where the libraries are installed. To take it
back, delete the three files in this folder that are called kernfit_libraries.
"""

from __future__ import annotations

import os
import sys

_FOLDER = os.path.dirname(__file__)
_waiting: dict[str, list[str]] = {}


def _load(paths: list[str]) -> None:
    """One may need another, so those that fail are tried again. What still fails is left to its package to report."""
    import ctypes

    failed = []
    for path in paths:
        # A library needs what is loaded ahead of the package that it lies in.
        _Watcher.find_spec(path.partition("/")[0])
        try:
            ctypes.CDLL(os.path.join(_FOLDER, path))
        except OSError:
            failed.append(path)
    if 0 < len(failed) < len(paths):
        _load(failed)


class _Watcher:
    """Python asks it about every import, and it finds no module."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _waiting:
            _load(_waiting.pop(name))


with open(os.path.join(_FOLDER, "kernfit_libraries.txt"), encoding="utf-8") as _list:
    for _fields in (_line.rstrip("\n").split("\t") for _line in _list):
        for _module in (_fields[1].split() or [""]) if len(_fields) == 3 else []:
            _waiting.setdefault(_module, []).append(_fields[2])
sys.meta_path.insert(0, _Watcher)
_Watcher.find_spec("")
