"""Launches a kernel from each library, before and after it is slimmed."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from machine import HERE, LOADING, Machine, ask_driver
from rows import Result, Row, compare, has_worked, is_refusal

SLIMMINGS = ("", "--empty-containers", "--keep-ptx", "--compress", "--gpu sm_75")
# An old driver, or a library for other GPUs, is a reason to refuse. A fault of slim's own is not.
GOOD_REFUSALS = {"input-fails", "compression-unsupported", "unknown-compatibility"}


@dataclass(frozen=True)
class Library:
    name: str
    file: str
    # One for each source file with a kernel. The verdict is about the first.
    functions: list[str]

    @property
    def path(self) -> Path:
        return HERE / "libraries" / self.file


def launch(path: Path, function: str, **variables: str) -> str:
    return ask_driver("launch", str(path), function, **variables)


def launch_all(path: Path, functions: list[str]) -> dict[tuple[str, str], str]:
    return {
        (function, loading): launch(path, function, CUDA_MODULE_LOADING=loading)
        for function in functions
        for loading in LOADING
    }


def rows(machine: Machine, library: Library) -> Iterator[Row]:
    first, verdict = library.functions[0], machine.verdict(library.path)
    before = launch_all(library.path, library.functions)
    # The verdict on several source files does not say how the first one gets its code.
    without_jit = launch(library.path, first, CUDA_DISABLE_PTX_JIT="1") if len(library.functions) == 1 else None
    yield compare(machine, f"{library.name}, lazy", verdict, before[first, "LAZY"], without_jit)
    yield compare(machine, f"{library.name}, eager", verdict, before[first, "EAGER"])
    if verdict == "native" and without_jit is not None:
        forced = launch(library.path, first, CUDA_FORCE_PTX_JIT="1")
        yield compare(machine, f"{library.name}, CUDA_FORCE_PTX_JIT=1", "not asked", forced)
    with tempfile.TemporaryDirectory() as folder:
        yield from slimmed_rows(machine, library, before, Path(folder, "slim.so"))


def slimmed_rows(machine: Machine, library: Library, before: dict[tuple[str, str], str], output: Path) -> Iterator[Row]:
    seen = {library.path.read_bytes()}
    for flags in SLIMMINGS:
        case = f"{library.name}, slimmed {flags}".strip()
        report = machine.kernfit("slim", library.path, "-o", output, *flags.split())
        if report["output"] is None:
            rule = report["findings"][0]["rule"]
            if rule not in GOOD_REFUSALS:
                yield Row(Result.WRONG, case, f"refused with {rule}", "not asked")
        elif output.read_bytes() not in seen:
            seen.add(output.read_bytes())
            after = launch_all(output, library.functions)
            # A kernel that was not for this GPU has to fail still, but may do so under another name.
            changed = [
                f"{function} under {loading} loading gave `{old}`, and now `{after[function, loading]}`"
                for (function, loading), old in before.items()
                if not (after[function, loading] == old if has_worked(old) else is_refusal(after[function, loading]))
            ]
            result = Result.WRONG if changed else Result.AGREES if machine.is_real else Result.REHEARSED
            shown = "; ".join(changed) or ", ".join(after[function, "LAZY"] for function in library.functions)
            yield Row(result, case, "the same code runs as before", shown)
