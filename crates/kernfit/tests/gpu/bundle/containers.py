"""Asks the driver to load each container that was cut from a real wheel."""

from __future__ import annotations

from collections.abc import Iterator

from machine import HERE, Machine, ask_driver
from rows import Result, Row, compare


def rows(machine: Machine, name: str) -> Iterator[Row]:
    path = HERE / "containers" / name
    verdict = machine.verdict(path)
    if not machine.is_real:
        yield Row(Result.REHEARSED, name, verdict, "not asked")
        return
    # Lazy loading would put off the choice of code until a kernel is asked for.
    answer = ask_driver("load", str(path), CUDA_MODULE_LOADING="EAGER")
    without_jit = ask_driver("load", str(path), CUDA_MODULE_LOADING="EAGER", CUDA_DISABLE_PTX_JIT="1")
    yield compare(machine, name, verdict, answer, without_jit)
