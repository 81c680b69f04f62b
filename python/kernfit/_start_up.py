"""`require_gpu`, for a package's own start-up."""

from __future__ import annotations

import json
import os
import sys
import warnings
import zlib
from typing import Any

from kernfit import _native
from kernfit._calling import run
from kernfit._errors import Error, UnsupportedGpuError, UnsupportedGpuWarning
from kernfit._reports import CheckReport

_LIBRARY_ENDINGS = (".so", ".pyd", ".dll")


def require_gpu(package: str, *, raise_error: bool = False) -> None:
    """Warn, or raise, if an installed package will not run on a GPU of this machine.

    `package` is its name for `pip` or for `import`. The message has the cause and the fix. Nothing
    is said where all is well, where there is no GPU, or where kernfit cannot tell. It imports no
    framework and uses no network. The variable KERNFIT_REQUIRE_GPU=0 turns it off.
    """
    if os.environ.get("KERNFIT_REQUIRE_GPU") == "0":
        return
    try:
        problem = _problem(package)
    except (Error, _native.Failure):
        # A check that cannot be made must not stop a program that may well work.
        return
    if problem and raise_error:
        raise UnsupportedGpuError(problem)
    if problem:
        warnings.warn(problem, UnsupportedGpuWarning, stacklevel=2)


def _problem(package: str) -> str:
    local = _native.run("gpus", '{"local": true, "no_config": true}', print).render("json")
    if not json.loads(local)["gpus"]:
        return ""
    question = repr((package, local, sys.path[1:], sys.prefix, os.environ.get("LD_LIBRARY_PATH")))
    folder = _native.cache_folder()
    path = folder and os.path.join(folder, f"{zlib.crc32(question.encode(errors='replace')):08x}.start-up")
    remembered = _recall(path, question) if path else None
    if remembered is not None:
        return remembered
    names, folders, files = _installed(package)
    if not names:
        return ""
    # The stamps are taken first, so that a change during the check is not missed.
    stamps = {file: _stamp(file) for file in [*folders, *files, _native.__file__, "/etc/ld.so.cache"]}
    problem = _judge(names, folders)
    if path:
        _remember(path, {"question": question, "stamps": stamps, "problem": problem})
    return problem


def _judge(names: list[str], folders: list[str]) -> str:
    # Only a whole environment shows the libraries that its packages share.
    is_isolated = sys.prefix != sys.base_prefix or os.path.isdir(os.path.join(sys.prefix, "conda-meta"))
    outside = [folder for folder in folders if not (is_isolated and folder.startswith(sys.prefix + os.sep))]
    inputs = [sys.prefix] * (len(outside) < len(folders)) + outside
    question = {"inputs": inputs, "packages": names, "is_start_up": True, "offline": True, "no_config": True}
    report = run("check", question, CheckReport)
    # A package without GPU code has nothing that could fail.
    errors = [found for found in report.findings if found.severity == "error" and found.rule != "no-gpu-code"]
    if not errors:
        return ""
    gpus = " and ".join(dict.fromkeys(found.gpu or "this machine's GPU" for found in errors))
    return f"{names[0]} will not run on {gpus}. {errors[0].message} {errors[0].fix}"


def _installed(package: str) -> tuple[list[str], list[str], list[str]]:
    """Return the names of the package and of all that it requires, their folders, and its own libraries."""
    # These take longer to import than a remembered answer takes in all.
    import importlib.metadata
    import importlib.util
    import re

    def distribution(name: str) -> importlib.metadata.Distribution | None:
        return next(iter(importlib.metadata.distributions(name=name)), None)

    def has_module(candidate: importlib.metadata.Distribution) -> bool:
        return any(file.parts[0] in (top, f"{top}.py") for file in candidate.files or ())

    top = package.split(".")[0]
    own = distribution(package) or next(filter(has_module, importlib.metadata.distributions()), None)
    found: dict[str, importlib.metadata.Distribution] = {}
    waiting = [own]
    while waiting:
        current = waiting.pop()
        if current is not None and current.metadata["Name"] not in found:
            found[current.metadata["Name"]] = current
            # What only an extra requires is not needed to start, but a vendor's library may come that way.
            lines = [line for line in current.requires or () if not re.search(r"\bextra\s*==", line)]
            waiting += [distribution(re.split(r"[^\w.-]", line, maxsplit=1)[0]) for line in lines]
    folders = sorted({str(each.locate_file("")) for each in found.values()})
    # An editable install is rebuilt in its own folder, which leaves site-packages as it was.
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    sources = list(spec.submodule_search_locations or ()) if spec else []
    files = [
        os.path.join(folder, name)
        for source in sources
        for folder, _, names in os.walk(source)
        for name in names
        if name.endswith(_LIBRARY_ENDINGS) or ".so." in name
    ]
    return list(found), folders, files


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_size]


def _recall(path: str, question: str) -> str | None:
    try:
        with open(path, encoding="utf-8") as file:
            entry = json.load(file)
    except (OSError, ValueError):
        return None
    is_current = entry["question"] == question and all(_stamp(file) == stamp for file, stamp in entry["stamps"].items())
    return str(entry["problem"]) if is_current else None


def _remember(path: str, entry: dict[str, Any]) -> None:
    unfinished = f"{path}.{os.getpid()}"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(unfinished, "w", encoding="utf-8") as file:
            json.dump(entry, file)
        os.replace(unfinished, path)
    except OSError:
        # Without a cache that can be written, each start is merely slower.
        pass
