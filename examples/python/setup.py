"""Builds a CUDA library for the GPUs that kernfit.toml names."""

import os
import shlex
import subprocess

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

import kernfit


class BuildWithNvcc(build_ext):
    def build_extension(self, extension: Extension) -> None:
        plan = kernfit.plan(emit="nvcc")
        if plan.emitted is None:
            raise SystemExit(str(plan))
        library = self.get_ext_fullpath(extension.name)
        os.makedirs(os.path.dirname(library), exist_ok=True)
        nvcc = [os.environ.get("NVCC", "nvcc"), "--shared", "-Xcompiler", "-fPIC", *shlex.split(plan.emitted)]
        subprocess.run([*nvcc, *extension.sources, "-o", library], check=True)


setup(ext_modules=[Extension("scale_ops", ["scale.cu"])], py_modules=[], cmdclass={"build_ext": BuildWithNvcc})
