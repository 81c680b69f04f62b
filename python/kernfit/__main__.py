"""The command line: `kernfit`, or `python -m kernfit`."""

import os
import signal
import sys

from kernfit import _native
from kernfit._uv import uv_program

_AGAIN = "import sys; sys.path.append(sys.argv[1]); from kernfit._native import main; sys.exit(main(sys.argv[1:], []))"


def main() -> int:
    # Python's own handler would only note Ctrl-C, and wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    uv = uv_program()
    if uv is not None:
        os.environ["UV"] = uv
    # `build` starts this again before each compiler, where an installer may have hidden all packages.
    program = [sys.executable, "-I", "-S", "-c", _AGAIN, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
    return _native.main(["kernfit", *sys.argv[1:]], program)


if __name__ == "__main__":
    sys.exit(main())
