"""Loads one package as a program would, and writes down what the loader and the driver say.

kernfit runs this in the environment's own Python. Its arguments are the file with the attempt, and
the file for the result.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import mmap
import os
import re
import subprocess
import sys
import traceback
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

OF_THE_LOADER = re.compile(
    r"[^\s'\"]+: (?:cannot open shared object file|undefined symbol: [^\s,'\"]+|version `[^']+' not found).*"
    r"|DLL load failed.*|Could not find module '.*"
)
HAS_GLIBC = "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", {})
RTLD_DI_SERINFO, RTLD_DI_SERINFOSIZE = 4, 5
# CUDA and HIP both use 209 for "no code for this GPU". CUDA's 222 is PTX that the driver cannot read.
REFUSALS = (209, 222)
# Windows' LOAD_WITH_ALTERED_SEARCH_PATH and ERROR_PROC_NOT_FOUND.
BESIDE_IT_AND_ON_PATH, PROCEDURE_NOT_FOUND = 8, 127


def mapped_libraries() -> list[str]:
    with open("/proc/self/maps") as maps:
        paths = [line[line.index("/") :].rstrip("\n") for line in maps if " r-xp " in line and "/" in line]
    return [path for path in dict.fromkeys(paths) if ".so" in path and "/ld-" not in path and os.path.exists(path)]


def trace(files: list[str], fetched: list[str]) -> list[str]:
    """What the loader would say of `files` if they were loaded now. Nothing in them is run."""
    loaded = mapped_libraries()
    due = [path for path in map(os.path.realpath, files) if path not in loaded]
    # LD_PRELOAD cannot hold these signs.
    if not due or any(re.search(r"[\s:]", path) for path in loaded + fetched + due):
        return []
    preload = ":".join(loaded + fetched + due)
    variables = dict(os.environ, LD_TRACE_LOADED_OBJECTS="1", LD_WARN="1", LD_BIND_NOW="1", LD_PRELOAD=preload)
    done = subprocess.run([sys.executable], env=variables, capture_output=True, check=False)
    text = (done.stdout + done.stderr).decode(errors="replace")
    absent = [f"{name}: cannot open shared object file" for name in re.findall(r"(\S+) => not found", text)]
    versions = re.findall(r"\S+: version `[^']+' not found.*", text)
    undefined = re.findall(r"undefined symbol: (.*)\t\((.*)\)", text)
    symbols = [f"{path}: undefined symbol: {name}" for name, path in undefined if os.path.realpath(path) not in loaded]
    return absent or versions or symbols


def already_loaded(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def folders_searched_by(library: ctypes.CDLL) -> list[str]:
    """Where glibc looks when that very library calls dlopen."""
    dlinfo, handle = ctypes.CDLL("libdl.so.2").dlinfo, ctypes.c_void_p(library._handle)
    sizes = (ctypes.c_size_t * 4)()
    dlinfo(handle, RTLD_DI_SERINFOSIZE, sizes)
    words = (ctypes.c_size_t * (sizes[0] // 8 + 1))(*sizes[:2])
    dlinfo(handle, RTLD_DI_SERINFO, words)
    return [os.fsdecode(ctypes.string_at(words[2 + 2 * nth])) for nth in range(sizes[1] & 0xFFFFFFFF)]


def open_by_name(opening: dict[str, Any]) -> list[str]:
    if any(map(already_loaded, opening["names"])):
        return []
    try:
        opener = ctypes.CDLL(opening["opener"]) if opening["stands_alone"] else already_loaded(opening["opener"])
    except OSError:
        opener = None
    folders = folders_searched_by(opener) if opener else opening["folders"]
    paths = [os.path.join(folder, name) for name in opening["names"] for folder in folders]
    complaints = []
    # The bare names are for the loader's cache, which is in no list of folders.
    for name in [*filter(os.path.exists, paths), *opening["names"]]:
        try:
            ctypes.CDLL(name)
            return []
        except OSError as error:
            complaints.append(str(error))
    return complaints[:1]


def missed_dll(name: str, winmode: int | None) -> list[str]:
    try:
        ctypes.CDLL(name, winmode=winmode)
    except OSError as error:
        # A plug-in may refuse to start outside its program, once all that it links has been found.
        if isinstance(error, FileNotFoundError) or getattr(error, "winerror", 0) == PROCEDURE_NOT_FOUND:
            return [f"Could not find module '{name}', or one that it needs."]
    return []


def missed_dlls(attempt: dict[str, Any]) -> list[str]:
    """Windows cannot be asked what it would load, so this loads each file, in either way that a program might."""
    for path in attempt["fetched"]:
        missed_dll(os.path.normpath(path), BESIDE_IT_AND_ON_PATH)
    for path in map(os.path.normpath, attempt["files"]):
        is_for_another_python = re.search(r"\.cp\d+", path) and not path.endswith(EXTENSION_SUFFIXES[0])
        complaints = [] if is_for_another_python else missed_dll(path, None)
        if complaints and (path.endswith(".pyd") or missed_dll(path, BESIDE_IT_AND_ON_PATH)):
            return complaints
    for opening in attempt["openings"]:
        paths = [
            os.path.normpath(os.path.join(folder, name)) for name in opening["names"] for folder in opening["folders"]
        ]
        if all(missed_dll(name, 0) and missed_dll(name, None) for name in opening["names"]) and all(
            missed_dll(path, BESIDE_IT_AND_ON_PATH) for path in paths
        ):
            return missed_dll(opening["names"][0], 0)
    return []


def load_kernels(vendor: str, kernels: list[tuple[str, int]]) -> list[str]:
    """Starts the driver, and has it load the package's code for the first GPU. No kernel is launched."""
    prefix = "cu" if vendor == "NVIDIA" else "hip"
    if prefix == "cu":
        name = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    else:
        name = next((path for path in mapped_libraries() if "libamdhip64" in path), "") if HAS_GLIBC else ""
    if not name:
        return []
    try:
        driver = ctypes.CDLL(name)
    except OSError as error:
        return [str(error)]
    status = getattr(driver, f"{prefix}Init")(0)
    if status:
        return [f"{prefix}Init: error {status}"]
    if prefix == "cu":
        context = ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxSetCurrent(context)
    for path, offset in kernels:
        with open(path, "rb") as file:
            code = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), offset)
        status = getattr(driver, f"{prefix}ModuleLoadData")(ctypes.byref(ctypes.c_void_p()), ctypes.byref(code))
        if status in REFUSALS:
            return [f"{prefix}ModuleLoadData: error {status} for the code in {path}"]
    return []


def start(attempt: dict[str, Any]) -> None:
    for name in attempt["modules"]:
        importlib.import_module(name)
    if attempt["call"]:
        module, function = attempt["call"].rsplit(".", 1)
        getattr(importlib.import_module(module), function)()


def main() -> None:
    question, answer = sys.argv[1:]
    del sys.argv[1:]
    with open(question, encoding="utf-8") as file:
        attempt = json.load(file)
    error, complaints = None, []
    try:
        start(attempt)
    except BaseException as raised:
        first_line = next((line for line in str(raised).splitlines() if line.strip()), "")
        error = f"{type(raised).__name__}: {first_line.strip()}"
        said = [line for line in traceback.format_exc().splitlines() if not line.startswith("    ")]
        complaints = OF_THE_LOADER.findall("\n".join(said))
    if HAS_GLIBC:
        complaints = complaints or trace(attempt["files"], attempt["fetched"])
        for opening in [] if error or complaints else attempt["openings"]:
            complaints += open_by_name(opening)
    elif os.name == "nt":
        complaints = complaints or ([] if error else missed_dlls(attempt))
        absent = [name for name in attempt["drivers"] if complaints and missed_dll(name, 0)]
        complaints = [f"{name}: cannot open it" for name in absent] or complaints
    if attempt["kernels"] and not error and not complaints:
        complaints = load_kernels(attempt["vendor"], attempt["kernels"])
    with open(answer, "w", encoding="utf-8") as file:
        json.dump({"error": error, "complaints": list(dict.fromkeys(complaints))}, file)
    # Many a GPU library hangs or crashes while it shuts down.
    os._exit(0)


main()
