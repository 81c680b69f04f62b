"""Installs each stack of windows.tsv into an embedded Python, and holds the prediction against `import` under Wine.

Its arguments are the program for Windows, and the numbers of the stacks if not all are wanted.
"""

from __future__ import annotations

import collections
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from comparing import DIFFERS, Result, outcome


def embedded_python(folder: Path) -> None:
    """conda's Python, laid out as python.org's embeddable one is."""
    source = Path(os.environ["KERNFIT_WINDOWS_PYTHON"])
    # Wine lacks a function that _wmi calls, and Python does without that module.
    others = shutil.ignore_patterns("conda-meta", "Library", "lib", "bin", "site-packages", "*.pdb", "_wmi.pyd")
    shutil.copytree(source, folder, ignore=others)
    for library in (source / "Library/bin").glob("*.dll"):
        shutil.copy(library, folder)
    (folder / "python312._pth").write_text("Lib\nDLLs\n.\nimport site\n")


def install(packages: str, folder: Path) -> bool:
    """One by one where they conflict, as people end up with such a set."""
    command = ["uv", "pip", "install", "-q", "--python-platform=windows", "--python-version=3.12", "--no-build"]
    command += ["--target", str(folder)]

    def run(*words: str) -> bool:
        return subprocess.run([*command, *words], capture_output=True, check=False).returncode == 0

    first, *others = packages.split()
    return run(first, *others) or (run(first, "numpy", "pillow") and run("--no-deps", *others))


def try_stack(program: str, packages: str, outside: str = "") -> Result:
    with tempfile.TemporaryDirectory() as name:
        portable, toolkit = Path(name, "portable"), Path(name, "toolkit")
        embedded_python(portable / "python_embeded")
        if not install(packages, portable / "python_embeded/Lib/site-packages"):
            return {"trials": []}
        if outside and not install(outside, toolkit):
            return {"trials": []}
        path = ";".join(f"Z:{folder}".replace("/", "\\") for folder in toolkit.glob("nvidia/*/bin"))
        command = ["wine", program, "check", "--try", "--gpu=A100", "--no-cache", "--format=json"]
        # Intel's OpenMP would ask for the processors in a way that Wine lacks.
        variables = os.environ | {"WINEPATH": path, "KMP_AFFINITY": "disabled"}
        done = subprocess.run(command, cwd=portable, env=variables, capture_output=True, text=True, check=False)
        report: Result = {"trials": []} | json.loads(done.stdout)
        return report


def main() -> int:
    lines = Path(__file__).with_suffix(".tsv").read_text().splitlines()[1:]
    counts: collections.Counter[str] = collections.Counter()
    for number in map(int, sys.argv[2:] or range(len(lines))):
        result = try_stack(os.path.abspath(sys.argv[1]), *lines[number].split("\t"))
        counts[outcome(result)] += 1
        print(f"{number} {outcome(result)}: {lines[number]}", flush=True)
        for trial in result["trials"]:
            print(f"    {trial['package']}: predicted {trial['predicted']}, loaded {trial['loaded']}.", end=" ")
            print(trial.get("message", ""), flush=True)
    print(f"Of {counts.total()} stacks:", ", ".join(f"{n} {what}" for what, n in counts.most_common()))
    return int(counts[DIFFERS] > 0)


if __name__ == "__main__":
    sys.exit(main())
