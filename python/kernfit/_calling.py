"""From keyword arguments to the native library, and back to a report or an exception."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from kernfit import _errors, _native
from kernfit._reports import Report
from kernfit._uv import uv_program

R = TypeVar("R", bound=Report)

# The options that are lists, for which one item will do as well.
_LISTS = {"inputs", "requirements", "gpus", "gpus_from", "packages", "traces", "skip", "extras", "no_groups"}
_LISTS |= {
    "extra_index_urls",
    "find_links",
    "trusted_hosts",
    "files",
    "additions",
    "preloads",
    "inputs_from",
    "what_if",
}
# `driver=570` is what people write.
_VERSIONS = {"driver", "driver_cuda", "cuda", "rocm", "toolkit", "torch"}
_UNREADABLE = 2


def _as_json(command: str, name: str, value: Any) -> Any:
    if name in _LISTS or (name == "kernels" and command == "check"):
        is_one = isinstance(value, (str, bytes)) or not isinstance(value, Iterable)
        return [
            str(item) if isinstance(item, (int, float)) else os.fsdecode(item)
            for item in ([value] if is_one else value)
        ]
    if name in _VERSIONS:
        return str(value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value


def _say(notice: str) -> None:
    print(f"kernfit: {notice}", file=sys.stderr)


def run(command: str, arguments: dict[str, Any], report_class: type[R]) -> R:
    """Run a command. An argument that is None is left to the library's default."""
    options = {name: _as_json(command, name, value) for name, value in arguments.items() if value is not None}
    if options.get("inputs") == [] and not options.get("requirements") and not options.get("inputs_from"):
        # An empty glob must not turn into a check of this environment.
        raise _errors.UsageError("the list of inputs is empty")
    options.update(interpreter=sys.executable or None, uv=uv_program())
    try:
        report = report_class(_native.run(command, json.dumps(options), _say))
    except _native.Failure as failure:
        kind, message = failure.args
        raise _errors.BY_KIND.get(kind, _errors.Error)(message) from None
    if report.status == _UNREADABLE:
        error = _errors.InputError(
            "\n".join(found.message for found in report.findings if found.rule == "unreadable-input")
        )
        error.report = report
        raise error
    return report
