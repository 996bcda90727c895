# shellcheck shell=bash
# Configuring, building and testing one build folder.

# What CMake and CTest are run through; the sanitizers set it.
launcher=()

# configure FOLDER [CMAKE_OPTION...]: quiet unless it fails.
configure() {
  local folder=$1 generator=() output compiler
  shift
  # CMake would keep the compiler that it found first, and the libraries that went with it.
  if [[ -f $folder/CMakeCache.txt && -n ${CXX-} && $* != *CMAKE_CXX_COMPILER* ]]; then
    compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$folder/CMakeCache.txt")
    [[ $compiler -ef $(command -v "${CXX%% *}") ]] || rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
  fi
  # A folder that was made by hand keeps its generator.
  if [[ ! -f $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  # shellcheck disable=SC2154 # dependencies.sh sets it.
  local options=("${generator[@]}" -DCMAKE_BUILD_TYPE=Release "${dependency_options[@]}" "$@")
  if ! output=$(cmake -S . -B "$folder" "${options[@]}" 2>&1); then
    echo "$output" >&2
    return 1
  fi
}

# A login node has many cores, and little memory for each user.
default_jobs() { echo "$(($(nproc) < 8 ? $(nproc) : 8))"; }

# build_targets FOLDER TARGET...
build_targets() {
  local folder=$1
  shift
  "${launcher[@]}" cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(default_jobs)}" --target "$@"
}

# expect_no_skips FOLDER: fails if the last run of CTest skipped a test for any reason but the lack of a GPU.
expect_no_skips() {
  if grep -a '^Skipped: ' "$1/Testing/Temporary/LastTest.log" | grep -v 'this case needs a GPU' >&2; then
    echo "dev: in CI, only tests that need a GPU may be skipped" >&2
    return 1
  fi
}

# any_label LABEL...: a regular expression for CTest that matches these labels and no other.
any_label() {
  local IFS='|'
  echo "^($*)\$"
}

# run_ctest FOLDER [CTEST_OPTION...]
run_ctest() {
  local folder=$1
  shift
  "${launcher[@]}" ctest --test-dir "$folder" --output-on-failure --no-tests=error \
    --parallel "${CTEST_PARALLEL_LEVEL:-$(default_jobs)}" "$@"
}
