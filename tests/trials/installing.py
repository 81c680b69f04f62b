"""Making a drawn stack's environment, with the real installers."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from drawing import Stack

CONDA = ["micromamba", "--quiet", "--yes", "--no-rc"]
GPU_PARTS = re.compile(r"nvidia-|cuda-|libcu|librmm|libraft|jax-cuda|jaxlib|torch|triton|cupy|.*-cu1\d")


class NotInstallable(Exception):
    """The installer found no such stack."""


class Environment:
    """A folder, and the commands that have made it what it is."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: list[str] = []

    def attempt(self, *command: str) -> bool:
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode == 0:
            self.steps.append(shlex.join(command).replace(str(self.folder), "ENV"))
        return done.returncode == 0

    def install(self, date: str, *arguments: str) -> bool:
        where = ["--python", str(self.folder), "--only-binary", ":all:", "--exclude-newer", date]
        return self.attempt("uv", "pip", "install", "--quiet", *where, *arguments)

    def create(self, stack: Stack) -> None:
        """A package that did not exist at the date, or does not fit the others, is left out."""
        shutil.rmtree(self.folder, ignore_errors=True)
        for count in range(len(stack.requirements), 0, -1):
            wanted = stack.requirements[:count]
            if stack.is_conda:
                # conda's solvers take no date, so a bound on CUDA stands for it.
                cuda = "cuda-version<13" if stack.date < "2025-09" else "cuda-version"
                place = ["--prefix", str(self.folder), "--channel", "conda-forge"]
                is_made = self.attempt(*CONDA, "create", *place, "python>=3.11", cuda, *wanted)
            else:
                subprocess.run(["uv", "venv", "-qq", "--clear", "--python", "3.11", self.folder], check=True)
                is_made = self.install(stack.date, *wanted)
            if is_made:
                return
        raise NotInstallable

    def gpu_parts(self, stack: Stack) -> list[str]:
        """The installed packages that people upgrade, swap or remove, from the one that the stack picks."""
        records = self.folder.glob("conda-meta/*.json" if stack.is_conda else "lib/*/site-packages/*.dist-info")
        found = {record.name.rsplit("-", 2 if stack.is_conda else 1)[0] for record in records}
        named = {requirement.split("[")[0] for requirement in stack.requirements}
        names = sorted(name.replace("_", "-").removesuffix(".dist") for name in found)
        names = [re.sub(r"-\d[^-]*$", "", name) for name in names]
        names = [name for name in names if name in named or GPU_PARTS.match(name)]
        start = int(stack.choice * len(names))
        return names[start:] + names[:start]

    def disturb(self, stack: Stack) -> None:
        """Tries the packages in turn, until one has what the disturbance needs."""
        names, date = self.gpu_parts(stack), stack.later_date
        if stack.disturbance == "a removal" and names:
            if stack.is_conda:
                self.attempt(*CONDA, "remove", "--force", "--prefix", str(self.folder), names[0])
            else:
                self.attempt("uv", "pip", "uninstall", "--quiet", "--python", str(self.folder), names[0])
        elif stack.disturbance == "a later install" or stack.is_conda:
            self.install(date, "--upgrade-package", stack.latecomer.split("[")[0], stack.latecomer)
        elif stack.disturbance == "an upgrade without dependencies":
            # People upgrade what they asked for more often than what came with it.
            named = [name for name in names if name in stack.requirements and stack.choice < 0.7]
            any(self.install(date, "--upgrade", "--no-deps", name) for name in (named or names)[:4])
        else:
            twins = [twin for name in names for twin in twins_of(name)]
            any(self.install(date, twin) for twin in twins[:6])


def twins_of(name: str) -> list[str]:
    """The same package for other major releases of CUDA. From 13 on, most of NVIDIA's have no suffix."""
    if found := re.search(r"(?<=-cu)1\d|(?<=-cuda)1\d", name):
        others = [major for major in ("13", "12", "11") if major != found[0]]
        return [name.replace(found[0], major) for major in others]
    return [f"{name}-cu12"] if name.startswith("nvidia-") else []
