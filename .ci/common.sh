# What the checks of other Pythons, compilers and CPUs share. They source it.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

export PIP_DISABLE_PIP_VERSION_CHECK=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Fitting, prediction and saved files, in little time and with few other libraries.
core_tests=(
  tests/engine/test_{seeded,cases,invariances,multiway,oblique}.py
  tests/estimators/test_{one_row,threads}.py tests/inputs/test_inputs.py tests/saving/test_saving.py
  tests/package/test_{engines,stack}.py
)
core_needs=(pytest hypothesis scikit-learn pandas polars pyarrow)

# Outside the checkout, so that only an installed fasttree can be imported.
cp -r "$checkout"/{tests,examples,pyproject.toml,.python-version} "$scratch"
cd "$scratch"

# Build the last commit for a Python, and leave the path of the wheel in $wheel.
# $FASTTREE_WHEEL names one to use instead, so that several scripts can share a build.
build_wheel() {
  if [ -n "${FASTTREE_WHEEL:-}" ]; then
    wheel=$FASTTREE_WHEEL
    return
  fi
  step "A wheel for $("$1" -V)"
  rm -rf builder dist
  "$1" -m venv builder
  builder/bin/pip wheel -q --no-deps --wheel-dir dist "git+file://$checkout"
  wheel=$(echo dist/*.whl)
}

# Put conda-forge's Python for another platform in $root, in the version of this `python3`, with
# NumPy. The arguments are that platform's names in conda and in uv, and more conda packages.
fetch_python() {
  version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
  threading=$(python3 -c 'import sys; print(sys.abiflags)') # "t" if it is free-threaded
  abi=cp${version/./}$threading root=$scratch/$1 uv_platform=$2
  site=$root/lib/python$version$threading/site-packages headers=$root/include/python$version$threading
  if [[ $1 = win-* ]]; then
    site=$root/Lib/site-packages headers=$root/include
  fi

  step "conda-forge's Python $version$threading for $1"
  if [ ! -d cross ]; then
    python3 -m venv cross
    cross/bin/pip install -q --upgrade setuptools Cython numpy uv ziglang
    git clone -q "$checkout" source
  fi
  CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_OSX=14.0 micromamba create -q -y -p "$root" \
    --platform "$1" -c conda-forge "python=$version.*=*_$abi" "${@:3}"
  install_there numpy
}

install_there() {
  cross/bin/uv pip install -q --python cross/bin/python --python-platform "$uv_platform" \
    --only-binary :all: --target "$site" "$@"
}

# Build the last commit for the Python in $root, and leave the path of the wheel in $wheel. The
# arguments are the wheel's platform, the suffix of its modules, the compiler, and linker options.
cross_compile() {
  step "A wheel for $1"
  # NumPy's headers differ by platform, so the target's must come first. The build is not isolated,
  # as it would then get a NumPy that cannot be imported here.
  CC=$3 LDSHARED="$3 -shared" LDFLAGS=${4:-} _PYTHON_HOST_PLATFORM=$1 SETUPTOOLS_EXT_SUFFIX=$2 \
    CFLAGS="-DNDEBUG -I$headers -I$site/numpy/_core/include ${CFLAGS:-}" \
    cross/bin/pip wheel -q --no-build-isolation --no-deps --wheel-dir "dist/$1" ./source
  wheel=$(echo "$scratch/dist/$1"/*.whl)
}

# Zig's command for its Clang, which has the C headers and libraries of Windows and macOS.
zig_cc="$scratch/cross/bin/python -m ziglang cc"
