"""Draws stacks, has kernfit predict and try each, and prints where the two differ."""

from __future__ import annotations

import argparse
import collections
import json
import os
import queue
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from drawing import Stack, draw
from installing import CONDA, Environment, NotInstallable

AGREES, DIFFERS, IN_PYTHON, NOT_TRIED = "agree", "differ", "fail in Python alone", "could not be tried"
MENDED, NO_FIX, NOT_MENDED, WORSE = "load after the fix", "have no fix", "are not mended", "are left worse"
Result = dict[str, Any]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/trials", description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=60, help="how many stacks are drawn")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="do these again, and keep the last")
    parser.add_argument("--reserve", action="store_true", help="put a reserved package into each stack")
    parser.add_argument("--fix", action="store_true", help="disturb every stack, and mend those that do not load")
    parser.add_argument("--jobs", type=int, default=2, help="how many stacks are tried at a time")
    parser.add_argument("--gigabytes", type=int, default=25, help="the downloads are deleted beyond this")
    parser.add_argument("--folder", type=Path, required=True, help="for the results, downloads and environments")
    return parser.parse_args()


def is_difference(trial: Result) -> bool:
    """They differ on whether it loads, or no predicted cause explains the real message."""
    is_unexplained = trial.get("rule") == "load-failed"
    if trial["loaded"] is None or (is_unexplained and trial.get("is_in_python")):
        return False
    return bool(trial["loaded"] != trial["predicted"] or is_unexplained)


def outcome(result: Result) -> str:
    tried = [trial for trial in result["trials"] if trial["loaded"] is not None]
    if any(map(is_difference, tried)):
        return DIFFERS
    if any(trial.get("rule") == "load-failed" for trial in tried):
        return IN_PYTHON
    return AGREES if tried else NOT_TRIED


def kernfit(*arguments: str) -> Result:
    command = [os.environ["KERNFIT"], *arguments, "--gpu", "A100", "--no-config", "--format", "json"]
    report: Result = json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout or "{}")
    findings = [finding for finding in report.get("findings", []) if finding["severity"] != "note"]
    return {"trials": report.get("trials", []), "findings": findings, "commands": report.get("commands", [])}


def packages(result: Result, loaded: bool) -> set[str]:
    return {trial["package"] for trial in result["trials"] if trial["loaded"] is loaded}


def cure(result: Result) -> str:
    """What `fix` made of a stack that did not load, by a trial of its own afterwards."""
    failing = packages(result["afterwards"], loaded=False)
    if failing & packages(result, loaded=True) or len(failing) > len(packages(result, loaded=False)):
        return WORSE
    if packages(result["afterwards"], loaded=True) and not failing:
        return MENDED
    return NO_FIX if any(finding["rule"] == "no-fix" for finding in result["fix"]["findings"]) else NOT_MENDED


def try_stack(stack: Stack, folder: Path, mends: bool) -> Result:
    environment = Environment(folder)
    try:
        environment.create(stack)
    except NotInstallable:
        return {"steps": [], "trials": [], "findings": []}
    if stack.disturbance:
        environment.disturb(stack)
    result = kernfit("check", str(folder), "--try", "--no-cache") | {"steps": environment.steps}
    if mends and packages(result, loaded=False):
        result["fix"] = kernfit("fix", str(folder), "--yes")
        result["afterwards"] = kernfit("check", str(folder), "--try", "--no-cache")
    return result


def prepare(folder: Path) -> None:
    """Keeps every download in `folder`, and brings NVIDIA's driver library, which loads without a GPU."""
    os.environ.update(UV_CACHE_DIR=str(folder / "downloads/uv"), MAMBA_ROOT_PREFIX=str(folder / "downloads/conda"))
    os.environ.update(CONDA_OVERRIDE_CUDA="13.0", PYTHONPYCACHEPREFIX=str(folder / "downloads/bytecode"))
    driver = folder / "driver"
    if not driver.exists():
        place = ["--prefix", str(driver), "--channel", "conda-forge"]
        subprocess.run([*CONDA, "create", *place, "--no-deps", "cuda-compat-impl"], check=True)
    os.environ["LD_LIBRARY_PATH"] = str(next(driver.rglob("libcuda.so.1")).parent)


def make_room(folder: Path, gigabytes: int) -> None:
    """No stack may be running."""
    used = subprocess.run(["du", "-sk", folder / "downloads"], capture_output=True, text=True, check=False).stdout
    if used and int(used.split()[0]) > gigabytes * 1e6:
        for part in ("downloads", "environments"):
            shutil.rmtree(folder / part, ignore_errors=True)


def main() -> int:
    options = arguments()
    name = f"--seed {options.seed}" + " --reserve" * options.reserve + " --fix" * options.fix
    results = options.folder / name.replace("--", "").replace(" ", "-")
    results.mkdir(parents=True, exist_ok=True)
    prepare(options.folder)
    numbers = options.only or range(options.count)
    stacks = [draw(options.seed, number, options.reserve, options.fix) for number in numbers]
    # An environment's folder is used again, so that its compiled Python is too.
    folders: queue.Queue[Path] = queue.Queue()
    for job in range(options.jobs):
        folders.put(options.folder / "environments" / f"{'again' if options.only else 'job'}-{job}")

    def run(stack: Stack) -> None:
        folder = folders.get()
        try:
            result = try_stack(stack, folder, options.fix)
            (results / f"{stack.number}.json").write_text(json.dumps(result, indent=1))
        finally:
            folders.put(folder)

    # Stacks of one date share their downloads.
    due = [stack for stack in stacks if options.only or not (results / f"{stack.number}.json").exists()]
    due.sort(key=lambda stack: (stack.is_conda, stack.date))
    batch = 5 * options.jobs
    for start in range(0, len(due), batch):
        make_room(options.folder, options.gigabytes)
        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(run, due[start : start + batch]))

    counts: collections.Counter[str] = collections.Counter()
    cures: collections.Counter[str] = collections.Counter()
    for stack in stacks:
        result = json.loads((results / f"{stack.number}.json").read_text())
        counts[outcome(result)] += 1
        if outcome(result) == DIFFERS:
            print(f"scripts/trials {name} --only {stack.number}", *result["steps"], sep="\n    ")
            for trial in filter(is_difference, result["trials"]):
                print(f"    {trial['package']}: predicted {trial['predicted']}, loaded {trial['loaded']}.")
                print(f"      {trial.get('message', '')}")
        if "fix" in result:
            cures[cure(result)] += 1
            if cure(result) != MENDED:
                print(f"scripts/trials {name} --only {stack.number}", *result["steps"], sep="\n    ")
                print(*(f"    {finding['message']}" for finding in result["fix"]["findings"][:2]), sep="\n")
    for kind, counted in (("stacks", counts), ("stacks that did not load", cures)):
        if counted:
            print(f"Of {counted.total()} {kind}:", ", ".join(f"{n} {what}" for what, n in counted.most_common()))
    return int(counts[DIFFERS] + cures[NOT_MENDED] + cures[WORSE] > 0)


if __name__ == "__main__":
    sys.exit(main())
