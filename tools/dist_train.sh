#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES [arguments of train.py]
set -euo pipefail
usage="usage: $0 CONFIG PROCESSES [arguments of train.py]"
config=${1:?$usage} processes=${2:?$usage}
exec "$(dirname "$0")/launch.sh" "$processes" train "$config" "${@:3}"
