"""Checks each project of projects.tsv twice, from an empty cache, and prints what that took."""

from __future__ import annotations

import argparse
import csv
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

QUESTION = ["--gpu", "A100", "--driver", "580", "--no-config", "--format", "json"]


@dataclass
class Run:
    """One run of a program."""

    status: int
    output: str
    seconds: float
    fetched_mb: float
    memory_mb: float


def received_mb() -> float:
    rows = [line.split() for line in Path("/proc/net/dev").read_text().splitlines()[2:]]
    return sum(int(row[1]) for row in rows if row[0] != "lo:") / 1e6


def run(command: list[str], folder: Path, variables: dict[str, str]) -> Run:
    started, before = time.perf_counter(), received_mb()
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, stdout=output, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Run(child.returncode, output.read(), seconds, received_mb() - before, usage.ru_maxrss / 1e3)


def checkout(repository: str, commit: str, folder: Path) -> Path:
    tree = folder / repository.replace("/", "+")
    if not tree.exists():
        subprocess.run(
            ["git", "clone", "-qn", "--filter=blob:none", f"https://github.com/{repository}", tree], check=True
        )
        subprocess.run(["git", "-C", tree, "checkout", "-q", commit], check=True)
    return tree


def measure(tree: Path, file: str, scratch: Path) -> tuple[str, dict[str, float]]:
    """The verdict, and the figures. uv is timed only where it takes the file without building anything."""
    counter, log = scratch / "uv", scratch / "runs"
    counter.write_text(f'#!/bin/sh\necho >>"{log}"\nexec "{shutil.which("uv")}" "$@"\n')
    counter.chmod(0o700)
    log.write_text("")
    variables = {"KERNFIT_CACHE_DIR": str(scratch / "cache"), "UV_CACHE_DIR": str(scratch / "uv-cache")}
    check = [os.environ["KERNFIT"], "check", "-r", file, *QUESTION]
    first = run(check, tree, variables | {"UV": str(counter)})
    second = run(check, tree, variables)
    report = json.loads(first.output)
    verdict = f"{report.get('verdict')}, exit {first.status}"
    figures = {"uv runs": len(log.read_text()), "first s": first.seconds, "first MB": first.fetched_mb}
    figures |= {"second s": second.seconds, "second MB": second.fetched_mb, "memory MB": first.memory_mb}
    if not file.endswith(".lock"):
        compiles = [run(["uv", "pip", "compile", "-q", "--no-build", file], tree, variables) for _ in range(2)]
        if compiles[1].status == 0:
            figures |= {"uv s": compiles[1].seconds, "times uv": second.seconds / compiles[1].seconds}
    return verdict, figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/projects", description=__doc__)
    parser.add_argument("only", nargs="*", help="repositories to take, in the place of all")
    parser.add_argument("--folder", type=Path, required=True, help="for the checkouts")
    options = parser.parse_args()
    with Path(__file__).with_name("projects.tsv").open(newline="") as table:
        rows = [
            row
            for row in csv.DictReader(table, delimiter="\t")
            if row["repository"] in options.only or not options.only
        ]
    columns: dict[str, list[float]] = {}
    for row in rows:
        with tempfile.TemporaryDirectory() as scratch:
            tree = checkout(row["repository"], row["commit"], options.folder)
            verdict, figures = measure(tree, row["file"], Path(scratch))
        print(
            row["repository"],
            row["file"],
            verdict,
            *(f"| {name} {value:.3g}" for name, value in figures.items()),
            flush=True,
        )
        for name, value in figures.items():
            columns.setdefault(name, []).append(value)
    for name, values in columns.items():
        print(f"{name}: median {statistics.median(values):.3g}, worst {max(values):.3g}, of {len(values)}")


if __name__ == "__main__":
    main()
