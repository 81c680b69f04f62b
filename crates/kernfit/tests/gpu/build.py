"""Builds the archive that holds kernfit against an NVIDIA driver. It needs no GPU."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cases
import cutting

HERE = Path(__file__).resolve().parent
NAME = "kernfit-gpu-tests"
MOST_BYTES = 40_000_000
MOST_CONTAINER_BYTES = 25_000_000


@dataclass(frozen=True)
class Toolkit:
    release: str
    nvcc: Path

    @staticmethod
    def parse(text: str) -> Toolkit:
        release, nvcc = text.split("=", 1)
        return Toolkit(release, Path(nvcc))

    def command(self, flags: str, targets: str) -> list[str]:
        gencodes = [f"-gencode=arch=compute_{target.split('_')[1]},code={target}" for target in targets.split()]
        common = "-ccbin /usr/bin/g++ -Xcompiler -fPIC -Wno-deprecated-gpu-targets"
        libraries = str(self.nvcc.parent.with_name("lib"))
        return [str(self.nvcc), *common.split(), "-L", libraries, *flags.split(), *gencodes]


def run_all(commands: list[list[str]]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(subprocess.check_call, commands))


def build_libraries(toolkit: Toolkit, wanted: str, objects: Path, folder: Path) -> list[dict[str, object]]:
    """Compiles each source once, however many libraries have it."""
    compilations, links = {}, []
    libraries: list[dict[str, object]] = []
    for case in (case for case in cases.of_toolkit(toolkit.release) if wanted in case.name):
        inputs = []
        for source in case.sources:
            command = toolkit.command(case.flags, source.targets)
            command += ["-c", f"-DNAME={source.function}", str(HERE / "kernel.cu")]
            command += [] if source.has_kernel else ["-DONLY_A_VARIABLE"]
            inputs.append(str(objects / f"{hashlib.sha256(str(command).encode()).hexdigest()}.o"))
            compilations[inputs[-1]] = [*command, "-o", inputs[-1]]
        file = f"{toolkit.release}-{case.name.replace(' ', '-')}.so"
        targets = "" if case.link_flags else case.sources[0].targets
        link = toolkit.command(f"{case.flags} {case.link_flags}", targets)
        links.append([*link, *inputs, "-shared", "-o", str(folder / file)])
        libraries.append(
            {
                "name": f"CUDA {toolkit.release}, {case.name}",
                "file": file,
                "functions": [source.function for source in case.sources if source.has_kernel],
            }
        )
    print(f"compiling {len(links)} libraries with CUDA {toolkit.release}", file=sys.stderr)
    run_all(list(compilations.values()))
    run_all(links)
    return libraries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    parser.add_argument("--kernfit", type=Path, required=True, help="the program to test")
    parser.add_argument("--toolkit", type=Toolkit.parse, action="append", required=True, metavar="RELEASE=NVCC")
    parser.add_argument("--wheels", type=Path, nargs="+", required=True, help="what containers are cut from")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the libraries whose names have this")
    arguments = parser.parse_args()
    archive = arguments.archive.resolve()
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        root = Path(scratch, NAME)
        shutil.copytree(HERE / "bundle", root, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(arguments.kernfit, root / "kernfit")
        for folder in ("libraries", "containers"):
            (root / folder).mkdir()
        libraries = []
        for toolkit in arguments.toolkit:
            libraries += build_libraries(toolkit, arguments.only, Path(scratch), root / "libraries")
        containers = cutting.cut(arguments.wheels, root / "containers", MOST_CONTAINER_BYTES)
        contents = {"libraries": libraries, "containers": containers}
        (root / "contents.json").write_text(json.dumps(contents, indent=1))
        packed = Path(scratch, "bundle.tar.xz")
        with tarfile.open(packed, "w:xz", preset=3) as tar:
            tar.add(root, NAME)
        size = packed.stat().st_size
        if size >= MOST_BYTES:
            sys.exit(f"the bundle has {size / 1e6:.1f} MB, and the limit is {MOST_BYTES / 1e6:.0f} MB")
        packed.replace(archive)
    print(f"{archive}: {len(libraries)} libraries and {len(containers)} containers in {size / 1e6:.1f} MB")
    print(f"Unpack it on the machine with the GPU, and run: python3 {NAME}/run.py")


if __name__ == "__main__":
    main()
