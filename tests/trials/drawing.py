"""Which stack a seed and a number stand for."""

from __future__ import annotations

import csv
import random
from dataclasses import dataclass
from pathlib import Path

DATES = [f"{year}-{month}-15" for year in (2024, 2025, 2026) for month in ("03", "06", "09", "12")]
FAMILIES = {"torch": 10, "jax": 2, "tensorflow": 2, "onnxruntime": 2, "cupy": 3, "rapids": 3}
DISTURBANCES = ["a later install", "an upgrade without dependencies", "a twin for another CUDA", "a removal"]
CONDA_SHARE = 0.06


@dataclass(frozen=True)
class Package:
    """A row of packages.tsv."""

    requirement: str
    families: list[str]
    conda: str
    role: str


@dataclass(frozen=True)
class Stack:
    """What is installed, and what is done to it afterwards."""

    number: int
    is_conda: bool
    date: str
    requirements: list[str]
    disturbance: str | None
    later_date: str
    latecomer: str
    choice: float
    """From 0 to 1. It picks among the packages that turn out to be installed."""


def packages() -> list[Package]:
    with Path(__file__).with_name("packages.tsv").open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", restval="")
        return [Package(row["requirement"], row["families"].split(), row["conda"], row["role"]) for row in rows]


def draw(seed: int, number: int, with_reserve: bool, is_disturbed: bool = False) -> Stack:
    """Every second stack is disturbed in any case. With the reserve, each has one package from that, in turn."""
    chance = random.Random(f"{seed} {number}")
    table = packages()
    reserve = [package for package in table if package.role == "reserve"]
    new = [reserve[number % len(reserve)]] if with_reserve else []
    is_conda = not new and chance.random() < CONDA_SHARE
    families = new[0].families if new else list(FAMILIES)
    family = chance.choices(families, [FAMILIES[name] for name in families])[0]
    members = [package for package in table if family in package.families]
    bases = [package for package in members if package.role == "base" and package.families[0] == family]
    others = [package for package in members if package.role != "reserve" and package not in bases]
    latecomer = chance.choice(others).requirement
    if is_conda:
        bases, others = ([package for package in group if package.conda] for group in (bases, others))
    chosen = [chance.choice(bases), *new, *chance.sample(others, min(len(others), chance.randint(1, 2)))]
    position = chance.randrange(len(DATES) - 1)
    return Stack(
        number=number,
        is_conda=is_conda,
        date=DATES[position],
        requirements=[package.conda if is_conda else package.requirement for package in chosen],
        disturbance=chance.choice(DISTURBANCES) if number % 2 or is_disturbed else None,
        later_date=chance.choice(DATES[position + 1 : position + 4]),
        latecomer=latecomer,
        choice=chance.random(),
    )
