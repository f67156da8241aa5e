"""Compiles the C core and its Cython binding into one extension. The rest is in pyproject.toml."""

import re
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# SciPy stands in for both: its BLAS for OpenBLAS, and its distributions for GSL's.
LEFT_OUT = {"src/linalg/blas_openblas.c", "src/results/tails.c"}


class BuildCore(build_ext):
    """Writes the generated sources into the build folder before compiling."""

    def build_extension(self, ext: Extension) -> None:
        embedded = Path(self.build_temp, "embedded.c")
        embedded.parent.mkdir(parents=True, exist_ok=True)
        embedded.write_bytes(subprocess.check_output(["sh", "src/embed.sh"]))
        (binding,) = cythonize([ext], build_dir=self.build_temp, language_level=3)
        ext.sources = [*binding.sources, str(embedded)]
        super().build_extension(ext)


core = Extension(
    "pirls._core.binding",
    sources=[
        "python/pirls/_core/binding.pyx",
        *sorted(set(map(str, Path("src").rglob("*.c"))) - LEFT_OUT),
    ],
    include_dirs=["include", "src"],
    # Hidden symbols keep this copy of the core apart from any libpirls in the same process.
    # Without C's line numbers, Cython's tracebacks confuse the same line of two included files.
    define_macros=[("PIRLS_API", ""), ("CYTHON_CLINE_IN_TRACEBACK", "1")],
    extra_compile_args=["-O2", "-g0", "-fvisibility=hidden", "-pthread"],
    extra_link_args=["-pthread"],
    libraries=["m", "dl"],
)

(version,) = re.findall(r'#define PIRLS_VERSION "(.+)"', Path("include/pirls.h").read_text())
setup(version=version, ext_modules=[core], cmdclass={"build_ext": BuildCore})
