"""Reports as objects. Their attributes are the fields of the JSON, under the same names."""

from __future__ import annotations

import enum
import json
from collections.abc import Sequence
from typing import Any, ClassVar

from kernfit import _native


class _Word(str, enum.Enum):
    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Verdict(_Word):
    """Whether it runs. Each compares equal to its string."""

    NOT_JUDGED = "not-judged"
    NATIVE = "native"
    JIT = "jit"
    PARTIAL = "partial"
    UNKNOWN = "unknown"
    FAILS = "fails"
    NO_GPU_CODE = "no-gpu-code"


class Severity(_Word):
    """How much a finding matters. Each compares equal to its string."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Record:
    """An object of a report's JSON. The subclasses name the fields that are used most."""

    # The class of the objects under a field, where that is more than a plain Record.
    _classes: ClassVar[dict[str, type[Record]]] = {}

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        for name, value in fields.items():
            self.__dict__[name] = _converted(name, value, self._classes.get(name, Record))

    def to_dict(self) -> dict[str, Any]:
        """Return it as `json.loads` would."""
        return self._fields

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this {type(self).__name__} has no field {name!r}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._fields == other._fields

    def __repr__(self) -> str:
        plain = (f"{name}={value!r}" for name, value in self._fields.items() if isinstance(value, (str, int)))
        return f"{type(self).__name__}({', '.join(plain)})"


def _converted(name: str, value: Any, record: type[Record]) -> Any:
    if isinstance(value, dict):
        return record(value)
    if isinstance(value, list):
        return [_converted(name, item, record) for item in value]
    if isinstance(value, str) and name == "verdict":
        return Verdict(value)
    if isinstance(value, str) and name == "severity":
        return Severity(value)
    return value


class Finding(Record):
    """Something that is wrong or worth knowing, with its cause and its fix."""

    rule: str
    severity: Severity
    message: str
    fix: str
    command: str | None = None
    stack: str | None = None
    gpu: str | None = None
    package: str | None = None
    file: str | None = None


class PackageResult(Record):
    """How one package fares on one GPU."""

    name: str
    version: str | None
    verdict: Verdict
    reason: str
    min_driver: str | None


class GpuResult(Record):
    """How the whole fares on one GPU."""

    _classes: ClassVar[dict[str, type[Record]]] = {"packages": PackageResult}

    gpu: str
    architecture: str
    verdict: Verdict
    reason: str
    min_driver: str | None
    packages: list[PackageResult]


class StackResult(Record):
    """How one of several images, environments or lock files fares."""

    _classes: ClassVar[dict[str, type[Record]]] = {"results": GpuResult}

    input: str
    verdict: Verdict | None
    results: list[GpuResult]


class Pin(Record):
    """One release of a package."""

    name: str
    version: str
    verdict: Verdict
    basis: str


class Report(Record):
    """What a command answers. `str` gives the text that the program prints."""

    _classes: ClassVar[dict[str, type[Record]]] = {
        "findings": Finding,
        "results": GpuResult,
        "stacks": StackResult,
        "pins": Pin,
        "dependencies": Pin,
    }

    schema: int
    findings: list[Finding]

    def __init__(self, native: _native.Report) -> None:
        super().__init__(json.loads(native.render("json")))
        self._native = native

    @property
    def status(self) -> int:
        """The program's exit status: 0 for nothing wrong, 1 for an error finding, 3 for undecided."""
        return self._native.status

    def __bool__(self) -> bool:
        """Whether nothing is wrong, so that `assert kernfit.check(...)` means what it seems to."""
        return self.status == 0

    def render(self, form: str = "text") -> str:
        """Return the report as `text`, `json`, `markdown`, `html` or `sarif`."""
        return self._native.render(form)

    def __str__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        """A notebook shows this. The HTML form is a whole page, whose styles would change the notebook's."""
        return self.render("markdown")


class CheckReport(Report):
    """Whether the inputs run on each GPU. `verdict` is the worst of them."""

    stacks: Sequence[StackResult] = ()
    trials: Sequence[Record] = ()
    what_if: Record | None = None
    verdict: Verdict | None
    results: list[GpuResult]


class FindReport(Report):
    """The newest set that works. `install` is its command, or None where no set works."""

    verdict: Verdict
    install: str | None
    pins: list[Pin]
    dependencies: list[Pin]
    passed_over: list[Record]
    alternatives: list[Record]
    results: list[GpuResult]
    emitted: str | None = None


class FixReport(Report):
    """What was changed, or would be. `verdict` is that of the stack afterwards."""

    verdict: Verdict | None
    outcome: str
    changes: list[Record]
    preloads: list[Record]
    commands: list[str]
    results: list[GpuResult]
    trials: list[Record]


class SupportReport(Report):
    """Which GPUs each file or release works on."""

    rows: list[Record]
    emitted: str | None = None


class InspectReport(Report):
    """Which GPU code the inputs hold."""

    files: list[Record]
    packages: list[Record]


class DiffReport(Report):
    """What a release lost and gained."""

    lost_gpus: list[str]
    gained_gpus: list[str]


class PlanReport(Report):
    """Which targets to build. `emitted` is the list as the build system takes it."""

    verdict: Verdict | None
    targets: list[str]
    components: list[Record]
    results: list[GpuResult]
    emitted: str | None = None


class SlimReport(Report):
    """What slimming saved."""

    bytes_before: int
    bytes_after: int
