"""Says whether a wheel, environment or image will run on a GPU, why not, and what to install instead.

Each function is a command of the program, with the same defaults. What it returns has the fields of
that command's JSON as attributes.
"""

from kernfit._commands import check, diff, find, fix, inspect, plan, slim, support
from kernfit._errors import (
    ConfigError,
    Error,
    GpuError,
    InputError,
    OutputError,
    ResolverError,
    UnsupportedGpuError,
    UnsupportedGpuWarning,
    UsageError,
)
from kernfit._native import VERSION as _VERSION
from kernfit._reports import (
    CheckReport,
    DiffReport,
    Finding,
    FindReport,
    FixReport,
    GpuResult,
    InspectReport,
    PackageResult,
    Pin,
    PlanReport,
    Record,
    Report,
    Severity,
    SlimReport,
    StackResult,
    SupportReport,
    Verdict,
)
from kernfit._start_up import require_gpu

__version__: str = _VERSION

__all__ = [
    "CheckReport",
    "ConfigError",
    "DiffReport",
    "Error",
    "FindReport",
    "Finding",
    "FixReport",
    "GpuError",
    "GpuResult",
    "InputError",
    "InspectReport",
    "OutputError",
    "PackageResult",
    "Pin",
    "PlanReport",
    "Record",
    "Report",
    "ResolverError",
    "Severity",
    "SlimReport",
    "StackResult",
    "SupportReport",
    "UnsupportedGpuError",
    "UnsupportedGpuWarning",
    "UsageError",
    "Verdict",
    "check",
    "diff",
    "find",
    "fix",
    "inspect",
    "plan",
    "require_gpu",
    "slim",
    "support",
]
