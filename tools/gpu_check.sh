#!/usr/bin/env bash
# Runs the CUDA tests and the benchmarks on a machine that has its own PyTorch
# and no network. docs/speed.md says how to fill the folder of wheels.
set -euo pipefail
usage='usage: tools/gpu_check.sh WHEELS DATA_ROOT [BENCHMARK ARGUMENTS]'
wheels=${1:?$usage}
data=${2:?$usage}
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}

site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
"$python" -m pip install -q --no-index --no-deps --no-compile \
    --target "$site" "$wheels"/*.whl
export PYTHONPATH="$root:$site"

"$python" -m mmfacedet doctor
# The other test files import packages that such a machine may lack.
mapfile -t tests < <(grep -rlE 'cuda|\bdevice\b' --include='test_*.py' "$root/tests")
"$python" -m pytest -q -k 'cuda or graphs' "${tests[@]}"
"$python" "$root/tools/benchmark.py" assigner --json
"$python" "$root/tools/benchmark.py" train --data-root "$data" --json "${@:3}"
