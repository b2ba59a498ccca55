#!/usr/bin/env bash
# Runs the quicker tests with each dependency at the lower bound that pyproject.toml gives it.
set -euo pipefail
cd "$(dirname "$0")/.."
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml >"$work/lowest.txt"
python3 -m venv "$work/env"
"$work/env/bin/pip" install --quiet --requirement "$work/lowest.txt" pytest hypothesis openpyxl psutil
OMP_NUM_THREADS=1 PYTHONPATH="$PWD" "$work/env/bin/pytest" \
  tests/test_{reading,predicting,cli,resampling,model,figures,leaks_and_losses,stored_formats}.py
