"""Builds the Cython extensions. All other metadata is in pyproject.toml."""

import os
import sysconfig
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = "fasttree/_core"
ENGINE = f"{CORE}/train"
PLATFORM = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
MSVC = sysconfig.get_platform().startswith("win")

# No fast-math and no fused multiply-add: every build has to round alike.
FLAGS = (
    ["/O2", "/fp:precise"]
    if MSVC
    else ["-O3", "-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-g0"]
)
# No runtime is linked, as .ci/sanitize loads one that suits the tests or the fuzzers.
if os.environ.get("FASTTREE_SANITIZE"):
    FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]
    FLAGS += ["-DFASTTREE_SANITIZE"]

AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mfma", "-mpopcnt"]
AVX512 = [
    *AVX2,
    "-mavx512f",
    "-mavx512bw",
    "-mavx512dq",
    "-mavx512vl",
    "-mavx512cd",
    "-mavx512vpopcntdq",
]

# The vector builds use GCC's and Clang's vector types. cpu.pyx picks one at import.
X86_BUILDS = not MSVC and "x86_64" in PLATFORM and "arm64" not in PLATFORM
X86_BUILDS &= not os.environ.get("FASTTREE_PORTABLE_ONLY")  # a quicker build, to check packaging
BUILDS = {"portable": [], **({"avx2": AVX2, "avx512": AVX512} if X86_BUILDS else {})}


def extension(path: str, macro: str | None = None, flags: list[str] | None = None) -> Extension:
    macros = [("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), *([(macro, "1")] if macro else [])]
    return Extension(
        path.replace("/", "."),
        [f"{path}.pyx"],
        include_dirs=[numpy.get_include(), CORE],
        define_macros=macros,
        extra_compile_args=FLAGS + (flags or []),
        depends=glob(f"{CORE}/**/*.h", recursive=True),
    )


setup(
    ext_modules=cythonize(
        [
            *(extension(f"{ENGINE}/{n}", f"FASTTREE_{n.upper()}", f) for n, f in BUILDS.items()),
            extension(f"{CORE}/predict/traversal", flags=[] if MSVC else ["-funroll-loops"]),
            extension(f"{CORE}/tree/nodes"),
            extension(f"{CORE}/tree/packing"),
            extension(f"{CORE}/tree/pruning"),
            extension(f"{CORE}/tree/losses"),
            extension(f"{CORE}/train/sampling"),
            extension(f"{CORE}/predict/quantiles"),
            extension(f"{CORE}/simd/cpu", "FASTTREE_X86_BUILDS" if X86_BUILDS else None),
            extension("fasttree/_inputs/codes"),
            extension("fasttree/_inputs/compressed"),
            extension("fasttree/_inputs/strings"),
            extension("fasttree/_model/one_row"),
        ],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
