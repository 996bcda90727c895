# shellcheck shell=bash
# Format and lint checks for every language in the repository.

# project_files PATTERN...: the files that git tracks or would track, each followed by a zero byte.
project_files() {
  local file
  while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then printf '%s\0' "$file"; fi
  done < <(git ls-files -z --cached --others --exclude-standard -- "$@")
}

shell_scripts() {
  local file
  while IFS= read -r -d '' file; do
    if [[ $file == *.sh || $file == *.sbatch ]] || head -n 1 "$file" | grep -qE '^#!.*[/ ](ba)?sh( |$)'; then
      printf '%s\0' "$file"
    fi
  done < <(project_files)
}

# Debian's modules belong to Debian's interpreter, which need not be the first python3 in PATH.
system_python=$(PATH=/usr/bin:$PATH command -v python3 || echo python3)

check_format() { project_files '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror; }

check_shell() { shell_scripts | xargs -0 shellcheck --external-sources; }

check_python_style() { project_files '*.py' | xargs -0 "$system_python" -m flake8 --max-line-length=120; }

check_python_types() {
  project_files '*.py' | xargs -0 "$system_python" -m mypy --config-file scripts/mypy.ini --cache-dir build/mypy
}

check_page() { tests/e2e/browser/lint; }

check_cpp() {
  # clang-tidy needs the headers that protoc writes, and nothing else from the build.
  local generated
  mapfile -t generated < <(ninja -C build -t targets all | sed -n 's/^\([^/].*\.pb\.h\): .*/\1/p')
  if [[ ${#generated[@]} -gt 0 ]]; then build_targets build "${generated[@]}" || return; fi
  local sources=('*.cpp')
  if [[ ! -d build/libxgboost-include ]]; then
    echo "dev: there is no libxgboost, so clang-tidy leaves out the code that needs it" >&2
    sources+=(':!*xgboost/*' ':!tests/packaging/consumer/boost.cpp')
  fi
  local peer
  for peer in mpi starpu taskflow; do
    grep -q "/${peer}_peer.cpp" build/compile_commands.json && continue
    echo "dev: the library of ${peer}_peer.cpp is missing, so clang-tidy leaves that out" >&2
    sources+=(":!bench/peers/${peer}_peer.cpp")
  done
  # shellcheck disable=SC2154 # conda.sh sets it.
  project_files "${sources[@]}" | xargs -0 "$system_python" scripts/tidy.py "$clang_tidy" build
}

# Runs every check, even after one has failed, so that one run shows all there is to mend.
lint() {
  local check failed=()
  for check in format shell python_style python_types page cpp; do
    echo "dev: checking ${check/_/ }"
    "check_$check" || failed+=("$check")
  done
  if [[ ${#failed[@]} -gt 0 ]]; then
    echo "dev: lint failed: ${failed[*]}" >&2
    return 1
  fi
  echo "dev: lint passed"
}
