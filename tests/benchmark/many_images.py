"""Times `check` on 50 images of four real environments and 500 nodes, and holds each cell against that image alone.

Its arguments are the program, and a folder for the images, which take 12 GB.
"""

import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENVIRONMENTS = ["torch==2.8.0", "jax[cuda12]==0.6.2", "cupy-cuda13x[ctk]", "onnxruntime-gpu[cuda,cudnn]==1.22.0"]
EXTRAS = ["bitsandbytes==0.49.2", "torchao==0.12.0", "ctranslate2==4.6.0", "lightgbm==4.6.0", "requests"]
GPUS = [
    "Tesla-V100-SXM2-16GB",
    "Tesla-T4",
    "NVIDIA-A100-SXM4-80GB",
    "NVIDIA-L4",
    "NVIDIA-H100-80GB-HBM3",
    "NVIDIA-B200",
]
DRIVERS = ["570.133.20", "580.95.05"]
SITE = "usr/lib/python3.11/site-packages"


def blob(layout: Path, file: Path, kind: str) -> dict[str, object]:
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    size = file.stat().st_size
    file.rename(layout / "blobs/sha256" / digest)
    return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}", "size": size}


def document(layout: Path, value: object, kind: str) -> dict[str, object]:
    (layout / "new").write_text(json.dumps(value))
    return blob(layout, layout / "new", f"{kind}.v1+json")


def layer(layout: Path, *members: str) -> dict[str, object]:
    subprocess.run(["tar", "-I", "zstd -1 -T0", "-cf", layout / "new", *members], check=True)
    return blob(layout, layout / "new", "layer.v1.tar+zstd")


def installed(layout: Path, *arguments: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory(dir=layout.parent) as root:
        install = ["uv", "pip", "install", "-q", "--no-cache", "--python-version", "3.11", "--target", f"{root}/{SITE}"]
        subprocess.run([*install, *arguments], check=True)
        return layer(layout, "-C", root, "usr")


def application(layout: Path, number: int) -> dict[str, object]:
    """A package of its own, so that no two images have the same contents."""
    with tempfile.TemporaryDirectory() as root:
        record = Path(root, SITE, f"app-{number}.dist-info")
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: app\nVersion: {number}\n")
        (record / "RECORD").write_text("")
        return layer(layout, "-C", root, "usr")


def make_images(layout: Path) -> None:
    shutil.rmtree(layout, ignore_errors=True)
    (layout / "blobs/sha256").mkdir(parents=True)
    listed = subprocess.check_output(
        ["dpkg", "-L", "libc6", "libstdc++6", "libgcc-s1", "libgomp1", "zlib1g"], text=True
    )
    base = layer(layout, "-C", "/", "--no-recursion", *(name[1:] for name in listed.split() if os.path.isfile(name)))
    environments = [installed(layout, name) for name in ENVIRONMENTS]
    extras = [installed(layout, "--no-deps", name) for name in EXTRAS]
    manifests = []
    for number in range(50):
        settings = {"os": "linux", "architecture": "amd64", "config": {"Labels": {"number": str(number)}}}
        layers = [base, environments[number % 4], extras[number % 5], application(layout, number)]
        image = {"schemaVersion": 2, "config": document(layout, settings, "config"), "layers": layers}
        tag = {"org.opencontainers.image.ref.name": f"app-{number:02}"}
        manifests.append(document(layout, image, "manifest") | {"annotations": tag})
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))


def write_nodes(path: Path) -> None:
    kinds = itertools.cycle(itertools.product(GPUS, DRIVERS))
    labels = ({"nvidia.com/gpu.product": gpu, "nvidia.com/cuda.driver-version.full": driver} for gpu, driver in kinds)
    nodes = [{"metadata": {"name": f"node-{number}", "labels": next(labels)}} for number in range(500)]
    path.write_text(json.dumps({"kind": "List", "items": nodes}))


def measured(*command: object) -> tuple[float, float, bytes]:
    """Its seconds, its peak memory in MB, and its output."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
        process.returncode = 0
    return time.perf_counter() - start, usage.ru_maxrss * 1.024 / 1000, output


def main(kernfit: str, folder: Path) -> None:
    layout, nodes = folder / "images", folder / "nodes.json"
    if not (layout / "index.json").exists():
        make_images(layout)
    write_nodes(nodes)
    os.environ["KERNFIT_CACHE_DIR"] = str(folder / "cache")
    layers = [path for path in (layout / "blobs/sha256").iterdir() if path.stat().st_size > 10_000]
    reading = sum(measured(kernfit, "check", "--no-cache", "--gpu=H100", path)[0] for path in layers)
    unpacking = sum(measured("zstd", "-qt", path)[0] for path in layers)
    print(
        f"Reading each of the {len(layers)} large layers once takes {reading:.1f} s, and `zstd -t` {unpacking:.1f} s."
    )
    shutil.rmtree(folder / "cache", ignore_errors=True)
    check = [kernfit, "check", layout, "--no-config", "--gpus-from", nodes]
    for run in ["first", "second"]:
        seconds, memory, _ = measured(*check)
        print(f"The {run} check takes {seconds:.2f} s and {memory:.0f} MB.")
    stacks = json.loads(measured(*check, "--format=json")[2])["stacks"]
    same = 0
    for stack in stacks:
        alone = json.loads(measured(*check, "--format=json", "--platform", stack["input"].rsplit(":")[-1])[2])
        cells = [[(one["verdict"], one["reason"]) for one in report["results"]] for report in (stack, alone)]
        same += cells[0] == cells[1]
        print(f"\r{same} images have the same answers alone, up to {stack['input']}.", end="", flush=True)
    print()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
