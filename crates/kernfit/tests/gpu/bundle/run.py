"""Holds kernfit's `check` and `slim` against this machine's first NVIDIA GPU.

Each line of the output has kernfit's answer beside the driver's. The exit status is 1 if any is WRONG.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import containers
import libraries
import surroundings
import training
from machine import HERE, Machine
from rows import Result, Row, has_worked

REHEARSED_MACHINE = Machine("sm_90", "615", is_real=False)
# Each process takes some hundred megabytes of the GPU's memory.
MOST_AT_ONCE = 8


def code_rows(machine: Machine) -> Iterator[Row]:
    contents = json.loads((HERE / "contents.json").read_text())
    built = [libraries.Library(**fields) for fields in contents["libraries"]]
    has_launched = False
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_AT_ONCE)) as pool:
        for found in pool.map(lambda library: list(libraries.rows(machine, library)), built):
            has_launched |= any(has_worked(row.driver) for row in found)
            yield from found
        for found in pool.map(lambda name: list(containers.rows(machine, name)), contents["containers"]):
            yield from found
    if machine.is_real and not has_launched:
        yield Row(Result.WRONG, "all libraries", "not asked", "no kernel ran, so the failures above show nothing")


def all_rows(machine: Machine, arguments: argparse.Namespace) -> Iterator[Row]:
    """Time on a GPU is scarce, so a fault in one group of cases does not end the others."""
    slim_flags = ["--include-proprietary"] * arguments.include_proprietary
    for name, group in {
        "the libraries and fatbins": code_rows(machine),
        "the machine": surroundings.rows(machine, arguments.python),
        "training": training.rows(machine, arguments.python, slim_flags),
    }.items():
        try:
            yield from group
        except Exception:  # noqa: BLE001  # The other groups still have to run.
            yield Row(Result.WRONG, name, "not asked", f"the test itself failed: {traceback.format_exc()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="do all that needs no GPU, and train on the CPU")
    parser.add_argument("--python", default=sys.executable, help="a Python with torch, whose packages are copied")
    parser.add_argument("--include-proprietary", action="store_true", help="slim NVIDIA's libraries in that copy too")
    arguments = parser.parse_args()
    tally: Counter[Result] = Counter()
    try:
        machine = REHEARSED_MACHINE if arguments.rehearse else Machine.detect()
        print(f"{machine.gpu} with driver {machine.driver}" + ("" if machine.is_real else ", imagined for a rehearsal"))
        for row in all_rows(machine, arguments):
            print(row, flush=True)
            tally[row.result] += 1
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(", ".join(f"{tally[result]} {result.value}" for result in Result if tally[result]))
    if not machine.is_real:
        print("This was a rehearsal, which shows nothing about a GPU.")
    return 1 if tally[Result.WRONG] else 0


if __name__ == "__main__":
    sys.exit(main())
