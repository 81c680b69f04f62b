import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the GPU is a written tree of sysfs")


@pytest.fixture
def gfx1100(tmp_path):
    node = tmp_path / "sys/class/kfd/kfd/topology/nodes/1"
    node.mkdir(parents=True)
    (node / "properties").write_text("simd_count 192\ngfx_target_version 110000\nvendor_id 4098\ndevice_id 29772\n")


def start(call):
    return subprocess.run([sys.executable, "-c", f"import kernfit; kernfit.{call}"], capture_output=True, text=True)


def outcome(call):
    process = start(call)
    return process.returncode, process.stderr


def test_it_warns_or_raises_with_the_cause_and_the_fix(install, gfx1100):
    install("my-ops", "myops", "hip/libops.so")
    for name in ["my-ops", "myops", "myops"]:
        status, warning = outcome(f"require_gpu({name!r})")
        assert status == 0 and "UnsupportedGpuWarning: my-ops will not run on" in warning
        assert "no kernels for" in warning and "gfx1100" in warning and "kernfit find my-ops" in warning
    status, error = outcome("require_gpu('myops', raise_error=True)")
    assert status == 1 and "UnsupportedGpuError" in error


def test_a_rebuilt_library_is_judged_again(install, gfx1100):
    install("my-ops", "myops", "hip/libops.so")
    assert "will not run" in outcome("require_gpu('myops')")[1]
    install("my-ops", "myops", "hip/libcompressed2.so")
    assert outcome("require_gpu('myops')") == (0, "")


def test_only_the_package_and_what_it_requires_count(install, gfx1100):
    install("cuda-ops", "cudaops", "cuda/libops.so")
    install("app", "app", requires="cuda_ops>=1")
    install("plain", "plain")
    assert "is for NVIDIA GPUs" in outcome("require_gpu('app')")[1]
    assert outcome("require_gpu('plain')") == outcome("require_gpu('absent')") == (0, "")


def test_it_says_nothing_without_a_gpu(install):
    install("my-ops", "myops", "hip/libops.so")
    assert outcome("require_gpu('myops', raise_error=True)") == (0, "")
