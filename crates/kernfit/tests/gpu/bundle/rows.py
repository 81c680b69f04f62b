"""One line of the report: kernfit's answer beside the driver's."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from machine import Machine


class Result(Enum):
    AGREES = "ok"
    WRONG = "WRONG"
    # kernfit promises nothing here, so the driver's answer is only recorded.
    NOTED = "noted"
    REHEARSED = "rehearsed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Row:
    result: Result
    case: str
    kernfit: str
    driver: str

    def __str__(self) -> str:
        return f"{self.result.value:9} {self.case} | kernfit: {self.kernfit} | driver: {self.driver}"


def has_worked(answer: str) -> bool:
    return answer.startswith(("ran ", "loaded"))


def is_refusal(answer: str) -> bool:
    """Whether it is an error of CUDA's, and not a crash or a wrong result."""
    return answer.startswith(("cudaError", "CUDA_ERROR"))


def compare(machine: Machine, case: str, verdict: str, answer: str, without_jit: str | None = None) -> Row:
    """`without_jit` is the answer when the driver may not compile PTX, which tells `native` from `jit`."""
    shown = answer if without_jit is None else f"{answer}; without JIT, {without_jit}"
    if not has_worked(answer) and not is_refusal(answer):
        result = Result.WRONG
    elif not machine.is_real:
        result = Result.REHEARSED
    elif verdict not in ("native", "jit", "partial", "fails"):
        result = Result.NOTED
    elif verdict == "fails" or not has_worked(answer):
        result = Result.AGREES if verdict == "fails" and is_refusal(answer) else Result.WRONG
    else:
        is_right_kind = without_jit is None or has_worked(without_jit) == (verdict == "native")
        result = Result.AGREES if is_right_kind else Result.WRONG
    return Row(result, case, verdict, shown)
