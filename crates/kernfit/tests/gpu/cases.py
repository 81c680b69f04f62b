"""The libraries that are compiled for the bundle. They are the same for every GPU."""

from __future__ import annotations

from dataclasses import dataclass

# Machine code for every GPU from Turing on, since a GPU also takes an earlier minor version.
EVERY_GPU = "sm_75 sm_80 sm_90 sm_100 sm_120"

ARCHITECTURES = "75 80 86 89 90 90a 100 100a 100f 103 120 120a 120f".split()
# Where the driver has to choose, in both orders.
PAIRS = [
    "sm_90 sm_90a",
    "sm_90a sm_90",
    "compute_90 compute_90a",
    "compute_90a compute_90",
    "compute_80 compute_90",
    "compute_90 compute_80",
    "sm_100 compute_90",
    "sm_80 compute_100",
    "compute_80 compute_100",
    "sm_90 compute_90a",
    "sm_90a compute_90",
    "sm_80 sm_86 sm_89",
    "sm_100a sm_100f sm_103",
]
FOR_EVERY_TOOLKIT = ["sm_90", "sm_90a", "compute_80", "sm_90 compute_90", "sm_80 compute_80"]
BEFORE_CUDA_13 = ["compute_50", "compute_70", "sm_70", "sm_70 sm_75 compute_70"]


@dataclass(frozen=True)
class Source:
    """One compilation of kernel.cu. Its `function` launches its kernel."""

    function: str
    targets: str
    has_kernel: bool = True


@dataclass(frozen=True)
class Case:
    """One library. `check` is held against a launch from its first source."""

    name: str
    sources: tuple[Source, ...]
    flags: str = ""
    # In place of the first source's targets.
    link_flags: str = ""


def plain(targets: str) -> Case:
    return Case(targets, (Source("first", targets),))


def of_toolkit(release: str) -> list[Case]:
    """Every toolkit gets the forms of packing and linking, and one gets every kind of target."""
    first, last = Source("first", EVERY_GPU), Source("last", EVERY_GPU)
    old_first, old_last = (Source(name, "sm_75 compute_75") for name in ("first", "last"))
    cases = [plain(targets) for targets in FOR_EVERY_TOOLKIT]
    cases += [Case(f"compress-mode {mode}", (first,), f"--compress-mode {mode}") for mode in ("none", "speed", "size")]
    cases += [
        Case("relocatable", (first, last), "-rdc=true"),
        Case("relocatable PTX", (old_first, old_last), "-rdc=true"),
        Case("beside PTX", (first, Source("middle", "sm_75 compute_75"), last)),
        Case("beside a kernel for sm_103", (first, Source("middle", "sm_103"), last)),
        Case("beside a variable for sm_103", (first, Source("middle", "sm_103", False), last)),
    ]
    if release == "12.9":
        cases += [plain(targets) for targets in BEFORE_CUDA_13]
    elif release == "13.0":
        singles = [f"{kind}_{number}" for number in ARCHITECTURES for kind in ("sm", "compute")]
        cases += [plain(targets) for targets in singles + PAIRS if targets not in FOR_EVERY_TOOLKIT]
        cases += [
            Case("debug", (first,), "-G"),
            Case("link-time optimised", (Source("first", "lto_90"),), "-rdc=true", "-dlto -arch=sm_90"),
        ]
    else:
        cases.append(Case("concat", (Source("first", f"{EVERY_GPU} compute_90"),), "--concat"))
    return cases
