"""Finding the uv that is installed with this package."""

from __future__ import annotations

import os


def uv_program() -> str | None:
    """Return its path, unless the variable UV names another or it is not installed."""
    if "UV" in os.environ:
        return None
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return None
