"""The machine under test, and kernfit's answers about it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# The ways in which the CUDA runtime loads a library's code: at first use, or all at once.
LOADING = ("LAZY", "EAGER")
SECONDS_FOR_A_LAUNCH = 120


def run_python(
    arguments: list[str], variables: dict[str, str], python: str = sys.executable, seconds: int = SECONDS_FOR_A_LAUNCH
) -> str:
    """What a script prints in a process of its own, since a driver's error may outlast its cause."""
    inherited = {name: value for name, value in os.environ.items() if "_PTX_JIT" not in name}
    # Code that was compiled for one case must not stand in for another's.
    environment = {**inherited, "CUDA_CACHE_DISABLE": "1", **variables}
    try:
        done = subprocess.run(
            [python, *arguments], capture_output=True, text=True, env=environment, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        return f"crashed: no answer in {seconds} s"
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        return f"crashed: exit status {done.returncode} {last_line}"
    return done.stdout.strip()


def ask_driver(*arguments: str, **variables: str) -> str:
    return run_python(["-S", str(HERE / "driver.py"), *arguments], variables)


@dataclass(frozen=True)
class Machine:
    gpu: str
    driver: str
    # In a rehearsal, the GPU is only imagined and no launch is judged.
    is_real: bool

    @staticmethod
    def detect() -> Machine:
        answer = ask_driver("identify")
        if answer.startswith("crashed"):
            raise OSError(f"found no NVIDIA GPU with a driver ({answer}); --rehearse needs none")
        gpu, driver = answer.split()
        return Machine(gpu, driver, is_real=True)

    def kernfit(self, *arguments: str | Path) -> dict[str, Any]:
        flags = ["--gpu", self.gpu, "--driver", self.driver, "--no-config", "--offline", "--format", "json"]
        command = [str(HERE / "kernfit"), *map(str, arguments), *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not done.stdout:
            raise OSError(f"{' '.join(command)} gave no report: {done.stderr.strip()}")
        report: dict[str, Any] = json.loads(done.stdout)
        return report

    def verdict(self, path: Path) -> str:
        return str(self.kernfit("check", path, "--no-cache")["results"][0]["verdict"])
