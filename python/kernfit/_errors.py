"""The exceptions, and the one warning."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernfit._reports import Report


class Error(Exception):
    """A question could not be answered. That a package will not run is an answer, and no error."""


class UsageError(Error, ValueError):
    """The arguments make no sense, by themselves or together."""


class GpuError(UsageError):
    """A GPU's name is not known, or no GPU was named or found."""


class ConfigError(Error):
    """The configuration cannot be read."""


class InputError(Error):
    """An input cannot be read. `report` has what the other inputs gave, if they were read."""

    report: Report | None = None


class ResolverError(Error):
    """uv is missing, or could not answer."""


class OutputError(Error):
    """A file could not be written."""


class UnsupportedGpuError(Error, RuntimeError):
    """`require_gpu` found that the package will not run on a GPU of this machine."""


class UnsupportedGpuWarning(RuntimeWarning):
    """The same, where `require_gpu` was not asked to raise."""


BY_KIND: dict[str, type[Error]] = {
    "usage": UsageError,
    "gpu": GpuError,
    "config": ConfigError,
    "input": InputError,
    "resolver": ResolverError,
    "output": OutputError,
}
