import os
import shutil
import subprocess
import sys

import pytest

import kernfit


@pytest.mark.skipif("NVCC" not in os.environ, reason="it needs nvcc; scripts/toolchain-tests runs it")
def test_the_example_builds_for_its_fleet(tmp_path):
    project = shutil.copytree("examples/python", tmp_path / "project")
    subprocess.run([sys.executable, "setup.py", "-q", "bdist_wheel"], cwd=project, check=True)
    wheel = next(project.glob("dist/*.whl"))
    assert {code.target for file in kernfit.inspect(wheel).files for code in file.code} == {"sm_80", "sm_90"}
    assert kernfit.check(wheel, config=project / "kernfit.toml", strict=True).verdict == "native"
