#!/usr/bin/env bash
# Installs fairopt into a clean environment, outside the checkout, and runs its main job.
# Usage: tests/installed.sh [PYTHON]. It installs from the wheel, then from git (HEAD).
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'kill -- "-${server:-0x}" 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"
"${1:-python3}" -m venv env
export PATH="$work/env/bin:$PATH" MLFLOW_DISABLE_TELEMETRY=true
pip wheel --quiet --no-deps --wheel-dir dist "$checkout"

for source in dist/*.whl "git+file://$checkout"; do
  pip uninstall --quiet --yes fairopt 2>/dev/null
  pip install --quiet "$source"
  test -f env/lib/python*/site-packages/fairopt/py.typed
  rm -rf mlruns
  fairopt run adult --trials 32
  rm -rf model serving
  fairopt select adult --max-gap dp=0.1 --out model
  python -m venv serving
  serving/bin/pip install --quiet --requirement model/requirements.txt
  port="$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')"
  PATH="$work/serving/bin:$PATH" setsid mlflow models serve --model-uri model --env-manager local --port "$port" >serve.log 2>&1 &
  server=$!
  curl --silent --fail --retry 90 --retry-delay 1 --retry-connrefused --json '{"dataframe_records": [{
    "age": 45, "workclass": "Private", "fnlwgt": 150000, "education": "Masters", "education-num": 14,
    "marital-status": "Married-civ-spouse", "occupation": "Exec-managerial", "relationship": "Wife",
    "sex": "Female", "capital-gain": 15024, "capital-loss": 0, "hours-per-week": 50,
    "native-country": "United-States"}]}' "http://127.0.0.1:$port/invocations" | grep '">50K"'
  kill -- "-$server"
  echo "$(python --version), $source: ran and served"
done
