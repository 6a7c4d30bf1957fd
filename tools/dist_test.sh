#!/usr/bin/env bash
# Usage: tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [arguments of test.py]
set -euo pipefail
usage="usage: $0 CONFIG CHECKPOINT PROCESSES [arguments of test.py]"
config=${1:?$usage} checkpoint=${2:?$usage} processes=${3:?$usage}
exec "$(dirname "$0")/launch.sh" "$processes" test "$config" "$checkpoint" "${@:4}"
