# What the checks of other Pythons, compilers and CPUs share. They source it.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

export PIP_DISABLE_PIP_VERSION_CHECK=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Fitting, prediction and saved files, in little time and with few other libraries.
core_tests=(tests/test_{seeded,cases,inputs,one_row,saving,invariances,multiway,oblique,threads}.py)
core_needs=(pytest hypothesis scikit-learn pandas polars pyarrow)

# Outside the checkout, so that only an installed fasttree can be imported.
cp -r "$checkout"/{tests,examples,pyproject.toml} "$scratch"
cd "$scratch"
