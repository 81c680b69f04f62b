"""The calls into NVIDIA's driver, each of which runs in a process of its own.

driver.py identify                  prints the first GPU's architecture and the driver's version
driver.py launch LIBRARY FUNCTION   prints which code ran, or the name of the error
driver.py load CONTAINER            prints `loaded`, or the name of the error
"""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path

# From cuda.h and nvml.h.
COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76
DRIVER_VERSION_BUFFER_SIZE = 80


def succeed(status: int) -> None:
    if status != 0:
        sys.exit(f"the driver answered with error {status}")


def first_device() -> tuple[ctypes.CDLL, ctypes.c_int]:
    cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    succeed(cuda.cuInit(0))
    succeed(cuda.cuDeviceGet(ctypes.byref(device), 0))
    return cuda, device


def identify() -> None:
    cuda, device = first_device()
    major, minor = ctypes.c_int(), ctypes.c_int()
    succeed(cuda.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device))
    succeed(cuda.cuDeviceGetAttribute(ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device))
    nvml, version = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.create_string_buffer(DRIVER_VERSION_BUFFER_SIZE)
    succeed(nvml.nvmlInit_v2())
    succeed(nvml.nvmlSystemGetDriverVersion(version, DRIVER_VERSION_BUFFER_SIZE))
    print(f"sm_{major.value}{minor.value}", version.value.decode())


def launch(library: str, function: str) -> None:
    ctypes.CDLL(library)[function]()
    ctypes.CDLL(None).fflush(None)


def load(container: str) -> None:
    cuda, device = first_device()
    context, module, name = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
    succeed(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    succeed(cuda.cuCtxSetCurrent(context))
    status = cuda.cuModuleLoadData(ctypes.byref(module), Path(container).read_bytes())
    if status == 0:
        print("loaded")
    else:
        succeed(cuda.cuGetErrorName(status, ctypes.byref(name)))
        print((name.value or b"").decode())


if __name__ == "__main__":
    if sys.argv[1] == "identify":
        identify()
    elif sys.argv[1] == "launch":
        launch(*sys.argv[2:])
    else:
        load(*sys.argv[2:])
