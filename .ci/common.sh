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
