import os
import pathlib
import shutil

import pytest

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def blind_to_this_machine(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("KERNFIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("KERNFIT_SYSFS", str(tmp_path / "sys"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def sample():
    return ROOT / "examples/sample_ops-1.0-py3-none-linux_x86_64.whl"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution with one fixture as its library, in a folder that child processes import from."""
    site = tmp_path / "site-packages"
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])]))

    def install(name, module, fixture=None, requires=None):
        (site / module).mkdir(parents=True, exist_ok=True)
        (site / module / "__init__.py").write_text("raise SystemExit('it was imported')")
        files = [f"{module}/__init__.py"]
        if fixture:
            shutil.copyfile(ROOT / "tests/fixtures" / fixture, site / module / "libops.so")
            files.append(f"{module}/libops.so")
        info = site / f"{name.replace('-', '_')}-1.dist-info"
        info.mkdir(exist_ok=True)
        requirement = f"Requires-Dist: {requires}\n" if requires else ""
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{requirement}")
        (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))

    return install
