"""The command line: `kernfit`, or `python -m kernfit`."""

import os
import signal
import sys

from kernfit import _native
from kernfit._uv import uv_program


def main() -> int:
    # Python's own handler would only note Ctrl-C, and wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    uv = uv_program()
    if uv is not None:
        os.environ["UV"] = uv
    return _native.main(["kernfit", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
