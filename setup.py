"""Builds the Cython extensions. All other metadata is in pyproject.toml.

docs/platforms.md lists the environment variables that change the build.
"""

import os
import sys
import sysconfig
from fnmatch import fnmatch
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = "fasttree/_core"
TRANSLATED = "build/cython"  # the folder of the C that Cython writes
MSVC = "MSC" in sys.version  # .ci/windows builds for Windows on Linux, with Clang

# The CPUs to build for. macOS builds for those in ARCHFLAGS, and a universal Python for both.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
X86 = any(name in TARGET for name in ("x86_64", "amd64", "universal2"))
ARM = any(name in TARGET for name in ("aarch64", "arm64", "universal2"))

# No fast-math and no fused multiply-add: every build has to round alike.
FLAGS = (
    ["/O2", "/fp:precise"]
    if MSVC
    else ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-g0"]
)
# No runtime is linked, as .ci/sanitize loads one that suits the tests or the fuzzers.
if os.environ.get("FASTTREE_SANITIZE"):
    FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]
    # Python's own flags let signed integers wrap, which would hide an overflow.
    FLAGS += ["-fstrict-overflow", "-fno-wrapv", "-DFASTTREE_SANITIZE"]

SSE = ["sse4.2", "popcnt"]
AVX2 = [*SSE, "avx2", "bmi", "bmi2", "fma"]
AVX512 = [*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512cd", "avx512vpopcntdq"]
X86_FEATURES = {"avx512": AVX512, "avx2": AVX2, "simd128": SSE, "portable": []}


def engines() -> list[str]:
    """Return the engines to build. The vector ones need the vector types of GCC or Clang."""
    if chosen := os.environ.get("FASTTREE_BUILD_ENGINES"):
        return chosen.split(",")
    if os.name == "nt" or not (X86 or ARM):  # on Windows, GCC does not align the stack for AVX
        return ["portable"]
    return ["avx512", "avx2", "simd128"] if X86 else ["simd128"]


def flags_for(engine: str) -> list[str]:
    only_x86 = ["-Xarch_x86_64"] if ARM else []
    return [flag for name in X86_FEATURES[engine] if X86 for flag in (*only_x86, f"-m{name}")]


def extension(path: str, flags: list[str] | None = None, suffix: str = "pyx") -> Extension:
    unoptimized = fnmatch(path, os.environ.get("FASTTREE_UNOPTIMIZED", ""))
    return Extension(
        path.replace("/", "."),
        [f"{path}.{suffix}"],
        include_dirs=[numpy.get_include(), CORE],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS + (flags or []) + ["-O0"] * unoptimized,
        depends=glob(f"{CORE}/**/*.h", recursive=True),
    )


def engine_build(engine: str) -> Extension:
    """Return one build of the engine. Its source includes the C that all the builds share."""
    build = extension(f"{CORE}/train/builds/{engine}", flags_for(engine), "c")
    build.include_dirs += [f"{TRANSLATED}/{CORE}/train", f"{CORE}/train"]
    build.depends.append(f"{TRANSLATED}/{CORE}/train/engine.c")
    return build


# Prediction is built once, with the vectors that every CPU of the platform has.
prediction_flags = [] if MSVC else ["-funroll-loops"]
if engines() != ["portable"]:
    prediction_flags += ["-DFASTTREE_SIMD128", *flags_for("simd128")]

# Cython generates this one. It has the code of memory views, which would be most of a small module.
SHARED_UTILITY = extension(f"{CORE}/cython_utility", suffix="c")

MODULES = [
    SHARED_UTILITY,
    extension(f"{CORE}/predict/traversal", prediction_flags),
    extension(f"{CORE}/tree/nodes"),
    extension(f"{CORE}/tree/packing"),
    extension(f"{CORE}/tree/pruning"),
    extension(f"{CORE}/tree/budgets"),
    extension(f"{CORE}/tree/losses"),
    extension(f"{CORE}/tree/ranking"),
    extension(f"{CORE}/tree/shrinkage"),
    extension(f"{CORE}/train/sampling"),
    extension(f"{CORE}/predict/quantiles"),
    extension(f"{CORE}/simd/cpu"),
    extension("fasttree/_inputs/codes"),
    extension("fasttree/_inputs/compressed"),
    extension("fasttree/_inputs/strings"),
    extension("fasttree/_model/one_row"),
]


class BuildExtensions(build_ext):
    """Runs Cython just before the C compiler, so that an sdist or metadata need not wait for it."""

    def run(self) -> None:
        translated = cythonize(
            [extension(f"{CORE}/train/engine"), *MODULES],
            build_dir=TRANSLATED,
            shared_utility_qualified_name=SHARED_UTILITY.name,
            compiler_directives={
                "language_level": 3,
                "boundscheck": False,
                "wraparound": False,
                "initializedcheck": False,
                "cdivision": True,
                "cpow": True,
                "auto_pickle": False,
                "freethreading_compatible": True,
            },
        )
        sources = {module.name: module.sources for module in translated}
        for module in self.extensions:
            module.sources = sources.get(module.name, module.sources)
        super().run()


setup(
    ext_modules=[*map(engine_build, engines()), *MODULES],
    cmdclass={"build_ext": BuildExtensions},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
