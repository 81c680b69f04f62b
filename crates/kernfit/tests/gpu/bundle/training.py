"""Trains with a torch environment and with its slimmed copy, and compares every bit."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from machine import HERE, LOADING, Machine, run_python
from rows import Result, Row

SECONDS_FOR_A_WORKLOAD = 1800
FIND_TORCH = "import importlib.util; print(importlib.util.find_spec('torch').origin)"


def workload(machine: Machine, python: str, packages: Path, loading: str) -> dict[str, str]:
    """The digest of each part of workload.py, with torch taken from the folder `packages`."""
    arguments = ["-B", str(HERE / "workload.py"), "cuda" if machine.is_real else "cpu", str(packages)]
    variables = {"PYTHONPATH": str(packages), "CUDA_MODULE_LOADING": loading}
    printed = run_python(arguments, variables, python, SECONDS_FOR_A_WORKLOAD)
    if printed.startswith("crashed"):
        return {"the workload": printed}
    digests: dict[str, str] = json.loads(printed.rpartition("\n")[2])
    return digests


def rows(machine: Machine, python: str, slim_flags: list[str]) -> Iterator[Row]:
    found = run_python(["-c", FIND_TORCH], {}, python)
    if found.startswith("crashed"):
        yield Row(Result.SKIPPED, "training", "not asked", f"{python} has no torch; name another with --python")
        return
    packages = Path(found).parent.parent
    expected, again = (workload(machine, python, packages, "LAZY") for _ in range(2))
    for part, digest in list(expected.items()):
        if not digest.isalnum() or again.get(part) != digest:
            cause = "differs from run to run" if digest.isalnum() else digest
            yield Row(Result.SKIPPED, f"training, {part}", "not asked", f"even before slimming it {cause}")
            del expected[part]
    if not expected:
        yield Row(Result.WRONG, "training", "not asked", "no part of the workload runs")
        return
    for flags in (slim_flags, [*slim_flags, "--empty-containers"]):
        with tempfile.TemporaryDirectory(dir=HERE) as folder:
            yield from slimmed_rows(machine, python, packages, flags, Path(folder, "packages"), expected)


def slimmed_rows(
    machine: Machine, python: str, packages: Path, flags: list[str], copy: Path, expected: dict[str, str]
) -> Iterator[Row]:
    case = " ".join(["training, slimmed", *flags])
    report = machine.kernfit("slim", packages, "-o", copy, *flags)
    if report["output"] is None or report["bytes_after"] >= report["bytes_before"]:
        causes = " ".join(finding["message"] for finding in report["findings"])
        yield Row(Result.WRONG, case, f"nothing was slimmed. {causes}", "not asked")
        return
    same = Result.AGREES if machine.is_real else Result.REHEARSED
    for loading in LOADING if machine.is_real else LOADING[:1]:
        found = workload(machine, python, copy, loading)
        for part, digest in expected.items():
            new = found.get(part, next(iter(found.values())))
            name = f"{case}, {part}, {loading.lower()}"
            yield Row(same if new == digest else Result.WRONG, name, f"the result is still {digest}", new)
