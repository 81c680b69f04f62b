"""A function for each command. Every keyword is the flag of the same name, and what is left out has its default."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernfit._calling import run
from kernfit._reports import (
    CheckReport,
    DiffReport,
    FindReport,
    FixReport,
    InspectReport,
    PlanReport,
    SlimReport,
    SupportReport,
)

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable
    from typing import Union

    StrPath = Union[str, os.PathLike[str]]
    Paths = Union[StrPath, Iterable[StrPath]]
    Names = Union[str, Iterable[str]]


def check(
    inputs: Paths | None = None,
    *,
    requirements: Paths | None = None,
    inputs_from: Paths | None = None,
    what_if: Names | None = None,
    pasted: StrPath | None = None,
    packages: Names | None = None,
    kernels: Names | None = None,
    traces: Paths | None = None,
    expect: str | None = None,
    try_loading: bool = False,
    try_seconds: int | None = None,
    all: bool = False,
    gpus: Names | None = None,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    toolkit: str | None = None,
    dialect: str | None = None,
    python: str | None = None,
    platform: str | None = None,
    no_deps: bool = False,
    skip: Names | None = None,
    extras: Names | None = None,
    no_groups: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> CheckReport:
    """Say whether the inputs will run on the GPUs, why not, and what mends it.

    An input is a path, a URL, a requirement such as "torch==2.7.1", or "docker://IMAGE". With none,
    it is this interpreter's environment. With no GPU named, they are the configuration's, or else
    this machine's. `try_loading` is the program's `--try`, which runs the packages' code.
    """
    return run("check", locals(), CheckReport)


def fix(
    environment: StrPath | None = None,
    *,
    file: StrPath | None = None,
    additions: Names | None = None,
    preloads: Names | None = None,
    dry_run: bool = False,
    yes: bool = False,
    undo: bool = False,
    max_download: float | None = None,
    no_deps: bool = False,
    extras: Names | None = None,
    no_groups: Names | None = None,
    gpus: Names | None = None,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    python: str | None = None,
    platform: str | None = None,
    skip: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> FixReport:
    """Mend an environment or a project with the least change, and check it again.

    With no environment it is this interpreter's, and what that has imported stays as it is until it
    starts again. It asks nobody, so it needs `dry_run` or `yes`. `file` is the program's `-r`, and
    `additions` are those of `--add`.
    """
    return run("fix", locals(), FixReport)


def find(
    requirements: Names = (),
    *,
    files: Paths | None = None,
    extras: Names | None = None,
    no_groups: Names | None = None,
    emit: str | None = None,
    vendor_index: bool = False,
    max_download: float | None = None,
    all: bool = False,
    gpus: Names | None = None,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    python: str | None = None,
    platform: str | None = None,
    skip: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> FindReport:
    """Find the newest set of these packages that works on the GPUs.

    A requirement is a name, with versions if those matter: "torch", "torch<2.8" or "jax[cuda12]".
    `files` are those of the program's `-r`.
    """
    return run("find", locals(), FindReport)


def support(
    inputs: Paths | None = None,
    *,
    requirements: Paths | None = None,
    releases: int | None = None,
    emit: str | None = None,
    gpus_from: Paths | None = None,
    python: str | None = None,
    platform: str | None = None,
    no_deps: bool = False,
    skip: Names | None = None,
    extras: Names | None = None,
    no_groups: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> SupportReport:
    """Say which GPUs each input works on, and from which driver.

    An input is a file, or a package such as "torch" or "NAME@latest", which stands for its releases.
    """
    return run("support", locals(), SupportReport)


def inspect(
    inputs: Paths | None = None,
    *,
    requirements: Paths | None = None,
    kernels: bool = False,
    all: bool = False,
    python: str | None = None,
    platform: str | None = None,
    no_deps: bool = False,
    skip: Names | None = None,
    extras: Names | None = None,
    no_groups: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> InspectReport:
    """List the GPU code in the inputs.

    Saved to a file, `render("json")` stands in for them in `check` and `diff`.
    """
    return run("inspect", locals(), InspectReport)


def diff(
    old: StrPath | None = None,
    new: StrPath | None = None,
    *,
    requirements: Paths | None = None,
    kernels: bool = False,
    all: bool = False,
    gpus: Names | None = None,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    python: str | None = None,
    platform: str | None = None,
    no_deps: bool = False,
    skip: Names | None = None,
    extras: Names | None = None,
    no_groups: Names | None = None,
    installer: str | None = None,
    index_url: str | None = None,
    extra_index_urls: Names | None = None,
    find_links: Paths | None = None,
    no_index: bool = False,
    trusted_hosts: Names | None = None,
    offline: bool = False,
    no_cache: bool = False,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> DiffReport:
    """Say which GPUs, kernels and bytes the new input lost or gained.

    Lock files go into `requirements`. With no GPU named, every known architecture is compared.
    """
    return run("diff", locals(), DiffReport)


def plan(
    gpus: Names | None = None,
    *,
    targets: str | None = None,
    prefer: str | None = None,
    ptx: bool = False,
    torch: str | None = None,
    emit: str | None = None,
    component: str | None = None,
    all: bool = False,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    toolkit: str | None = None,
    dialect: str | None = None,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> PlanReport:
    """Plan the targets to build for the GPUs, or say what a list of targets covers.

    With `emit`, such as "torch", "cmake" or "nvcc", the report's `emitted` is the list as that tool
    takes it. It is None where the list would leave a GPU without code.
    """
    return run("plan", locals(), PlanReport)


def slim(
    input: StrPath,
    output: StrPath | None = None,
    *,
    dry_run: bool = False,
    keep_ptx: bool = False,
    compress: bool = False,
    empty_containers: bool = False,
    include_proprietary: bool = False,
    platform: str | None = None,
    offline: bool = False,
    gpus: Names | None = None,
    gpus_from: Paths | None = None,
    local: bool = False,
    driver: str | None = None,
    driver_cuda: str | None = None,
    cuda: str | None = None,
    rocm: str | None = None,
    container_mode: str | None = None,
    vendor: str | None = None,
    strict: bool = False,
    config: StrPath | None = None,
    no_config: bool = False,
) -> SlimReport:
    """Write a copy of the input that has only the code for the GPUs.

    The input is never changed, and nothing is written unless the report's `status` is 0.
    """
    return run("slim", locals(), SlimReport)
