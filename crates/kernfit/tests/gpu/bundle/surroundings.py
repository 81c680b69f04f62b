"""Holds the rules about the machine itself, and `check --try`, against the driver."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from machine import HERE, Machine, ask_driver, run_python
from rows import Result, Row

STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
USE_THE_GPU = "import torch; print('ran', torch.ones(2, device='{}').sum().item())"


def report(*arguments: str, **variables: str) -> dict[str, Any]:
    """Where no GPU is named, kernfit looks at this machine."""
    command = [str(HERE / "kernfit"), "check", *arguments, "--no-config", "--offline", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables}, check=False)
    answer: dict[str, Any] = json.loads(done.stdout or "{}")
    return answer


def driver_row(case: str, **variables: str) -> Row:
    found = report(str(HERE / "kernfit"), **variables)
    faults = [one["rule"] for one in found.get("findings", []) if one["rule"] in ("driver-unusable", "driver-shadowed")]
    answer = ask_driver("identify", **variables)
    agrees = "results" in found and bool(faults) == answer.startswith("crashed")
    said = ", ".join(faults) or found.get("error", {}).get("message", "no fault")
    return Row(Result.AGREES if agrees else Result.WRONG, case, said, answer)


def driver_rows() -> Iterator[Row]:
    yield driver_row("the machine as it is")
    yield driver_row("the GPU hidden by a variable", CUDA_VISIBLE_DEVICES="")
    if STUB.exists():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "libcuda.so.1").symlink_to(STUB)
            yield driver_row("the toolkit's stub in front of the driver", LD_LIBRARY_PATH=folder)


def rows(machine: Machine, python: str) -> Iterator[Row]:
    if machine.is_real:
        yield from driver_rows()
    answer = run_python(["-c", USE_THE_GPU.format("cuda" if machine.is_real else "cpu")], {}, python)
    if "No module named" in answer:
        return
    same = Result.AGREES if machine.is_real else Result.REHEARSED
    tried = report(python, "--try", "--package", "torch", *([] if machine.is_real else ["--gpu", machine.gpu]))
    agrees = (tried.get("verdict") in ("native", "jit", "partial")) == answer.startswith("ran")
    yield Row(same if agrees else Result.WRONG, "check --try", str(tried.get("verdict")), answer)
    for trial in tried.get("trials", []):
        result = same if trial["loaded"] == trial["predicted"] else Result.WRONG
        yield Row(result, f"loading {trial['package']}", str(trial["predicted"]), trial.get("message", "loaded"))
