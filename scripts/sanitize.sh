# shellcheck shell=bash
# The builds with sanitizers: tests and fuzzers.

# The sanitizers of GCC 12 and Clang 14 crash at start-up under the wider address randomisation of newer kernels.
fix_address_layout() {
  # shellcheck disable=SC2034 # build.sh reads it.
  if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
}

# CI has time for this alone, since each sanitizer needs a build of its own.
sanitize_sim() { test_with_sanitizers build-asan address,undefined sim; }

sanitize_some() {
  sanitize_sim
  test_with_sanitizers build-tsan thread api
}

# The GPU suites are left out: their stand-ins are preloaded, and ASan's runtime must be the first library. So is the
# memory suite, whose workers have limits that a sanitizer's own memory would pass.
sanitize_all() {
  test_with_sanitizers build-asan address,undefined sim api exec faults resume runs
  test_with_sanitizers build-tsan thread api checkpoint exec runs scheduler_server session spill transfer
}

# test_with_sanitizers FOLDER SANITIZERS SUITE...
test_with_sanitizers() {
  local folder=$1 sanitizers=$2 status=0
  shift 2
  fix_address_layout
  configure "$folder" -DWEFT_SANITIZE="$sanitizers"
  build_targets "$folder" "${@/%/_tests}"

  # weft survives a worker that a sanitizer has stopped, so the test would pass: look for the reports themselves.
  local reports=$PWD/$folder/reports
  rm -rf "$reports"
  mkdir "$reports"
  local log="log_path='$reports/report'"
  # ASan holds freed memory back, by default more than the tests of memory use allow for.
  ASAN_OPTIONS=$log:quarantine_size_mb=16 UBSAN_OPTIONS=$log:print_stacktrace=1 \
    TSAN_OPTIONS=$log:second_deadlock_stack=1 \
    run_ctest "$folder" --label-regex "$(any_label "$@")" || status=$?
  if compgen -G "$reports/report.*" >/dev/null; then
    cat "$reports"/report.* >&2
    echo "dev: the sanitizers ($sanitizers) left reports in $reports" >&2
    status=1
  fi
  return "$status"
}

# fuzz SECONDS: each corpus is kept in the build folder, so a later run goes on from it.
fuzz() {
  local seconds=$1 folder=build-fuzz fuzzer fuzzers=(fuzz_framing fuzz_handshake fuzz_values fuzz_messages)
  fix_address_layout
  configure "$folder" -DCMAKE_CXX_COMPILER=clang++ -DWEFT_FUZZ=ON -DWEFT_SANITIZE=address,undefined
  build_targets "$folder" "${fuzzers[@]}"
  for fuzzer in "${fuzzers[@]}"; do
    echo "dev: running $fuzzer for $seconds s"
    mkdir -p "$folder/corpus/$fuzzer"
    "${launcher[@]}" "$folder/bin/$fuzzer" "$folder/corpus/$fuzzer" -max_total_time="$seconds" -timeout=20 \
      -verbosity=0 -print_final_stats=1 -artifact_prefix="$folder/$fuzzer-"
  done
}
