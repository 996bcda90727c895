# shellcheck shell=bash
# Chooses where the compiler, the build tools and the libraries come from.

# The CMake options that the chosen source of dependencies needs, for every build folder.
dependency_options=()

# Prints the tools or libraries that this machine lacks for building weft, and fails if there are any.
check_own_dependencies() {
  local scratch status=0 tools=()
  command -v cmake >/dev/null || tools+=("CMake 3.24 or later")
  command -v "${CXX:-c++}" >/dev/null || tools+=("a C++20 compiler, such as GCC 11 or later")
  command -v ninja >/dev/null || command -v make >/dev/null || tools+=("Ninja or make")
  if [[ ${#tools[@]} -gt 0 ]]; then
    printf '  %s\n' "These tools are missing, so the libraries were not looked for:" "${tools[@]/#/  }"
    return 1
  fi
  scratch=$(mktemp -d)
  configure "$scratch" -DWEFT_CUDA=OFF 2>"$scratch/errors" || status=1
  sed -n '/^CMake Error/,/^Call Stack\|^-- /{/^ /p}' "$scratch/errors"
  rm -r "$scratch"
  return "$status"
}

# shellcheck disable=SC2034 # packages.sh reads it.
use_apt() { need_packages build && uses_apt=yes; }

use_conda() {
  use_conda_to_build || return
  # The environment is in a cache that may be deleted, so an installation gets copies of its libraries.
  dependency_options=(-DWEFT_CARRY_LIBRARIES=ON -DWEFT_WARNINGS_AS_ERRORS=OFF)
}

# A user's compiler may be newer than ours, and its new warnings must not fail the build.
# shellcheck disable=SC2034 # build.sh reads it.
use_own() { dependency_options=(-DWEFT_WARNINGS_AS_ERRORS=OFF); }

# say_how_to_use PREFIX: prints the export line for an installation. If weft was built with conda-forge's compiler,
# the line adds that compiler, because the user's programs need it too.
say_how_to_use() {
  local folders=$1/bin
  [[ ${CXX-} != "$(build_environment)"/* ]] || folders+=:$(build_environment)/bin
  # shellcheck disable=SC2016 # The user's shell expands it.
  printf 'dev: to use it:\n  export PATH=%q:$PATH CMAKE_PREFIX_PATH=%q${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}\n' "$folders" "$1"
}

# Prints the compiler of build/, if that folder was configured successfully.
configured_compiler() {
  [[ -f build/build.ninja || -f build/Makefile ]] && sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' build/CMakeCache.txt
}

# need_dependencies: keeps the source that build/ was configured with. Otherwise it takes the first available of Debian
# 12's packages, the user's own libraries and conda-forge. WEFT_DEPENDENCIES overrides the choice.
need_dependencies() {
  local compiler lacking
  case ${WEFT_DEPENDENCIES-} in
    apt) use_apt ;;
    own) use_own ;;
    conda) use_conda ;;
    '')
      compiler=$(configured_compiler) || compiler=
      if [[ $compiler == */weft/build-*/bin/g++ ]]; then
        use_conda
      elif is_debian_12 && can_have_packages build && use_apt; then
        [[ -z ${CXX-} ]] || use_own
      elif [[ -n $compiler ]] || lacking=$(check_own_dependencies); then
        use_own
      elif ! use_conda; then
        printf '%s\n' "dev: weft cannot be built from what this machine has." "$lacking" \
          "dev: load modules that have what is missing, and name their folders in CMAKE_PREFIX_PATH." >&2
        conda_program >/dev/null || echo "dev: or install micromamba, which takes no root, and run this again." >&2
        ! is_debian_12 || say_how_root_installs build
        return 1
      fi
      ;;
    *)
      echo "dev: WEFT_DEPENDENCIES is '$WEFT_DEPENDENCIES'. Set it to apt, own or conda, or leave it unset." >&2
      return 2
      ;;
  esac
}
