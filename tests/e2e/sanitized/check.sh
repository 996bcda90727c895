#!/usr/bin/env bash
# check.sh asan|tsan PROGRAM: checks the errors of tasks that a sanitizer stops.
set -euo pipefail
program=$2
[[ -x $program ]] || { echo "Skipped: the compiler has no $1." && exit 77; }
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export WEFT_NWORKERS=1 WEFT_NTHREADS=1 WEFT_DASHBOARD_ADDRESS=off
# Older sanitizers crash at start-up under the wider address randomisation of newer kernels.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi

# expect FAULT PATTERN...: the error must match each pattern, and none of those that start with "!".
expect() {
  local error pattern found
  error=$("${launcher[@]}" "$program" "$1" 2>"$scratch/errors") || { cat "$scratch/errors" && echo "$error" && exit 1; }
  printf '%s\n\n' "$error"
  for pattern in "${@:2}"; do
    if grep -Eq -- "${pattern#!}" <<<"$error"; then found=${pattern#!}; else found=!${pattern#!}; fi
    [[ $found == "$pattern" ]] || { echo "FAILED: $1 should give $pattern" && exit 1; }
  done
}

if [[ $1 == asan ]]; then
  export ASAN_OPTIONS=detect_leaks=0
  expect heap 'commit\("heap"\).* stopped by AddressSanitizer: heap-buffer-overflow .*program.cpp:[0-9]+ in .*read_past' \
    'READ of size 4' 'allocated by thread' '!Shadow bytes' '!libweft' '!exited with status'
  ASAN_OPTIONS+=:abort_on_error=1:log_path=$scratch/log \
    expect segv 'stopped by AddressSanitizer: SEGV .*program.cpp' 'caused by a READ' '#0 .*read_from'
  UBSAN_OPTIONS=halt_on_error=1 \
    expect overflow 'stopped by UndefinedBehaviorSanitizer: .*program.cpp.*signed integer overflow' '#0 .*add_one'
  # A warning that the sanitizer went on from is not the cause of a later exit.
  expect overflow-and-exit 'exited with status 1' '!Sanitizer'
else
  # libweft is not instrumented, so TSan must not judge what it does.
  export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0:ignore_noninstrumented_modules=1
  expect race 'stopped by ThreadSanitizer: data race .*program.cpp' 'Previous write of size 4' 'counter'
fi
