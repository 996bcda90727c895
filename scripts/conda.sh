# shellcheck shell=bash
# Environments from conda-forge, which all checkouts share.

# The compiler is old enough for nvcc 12.4, and the C library that it builds for is that of RHEL 8.
# The versions are those that were tested, so that a new release of a library stops nobody's build.
build_specs=(gxx=13 "sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28" cmake=4 ninja ccache pkg-config asio=1.36
  libprotobuf=7.35 libabseil spdlog=1.17 fmt=12 openssl=3 xxhash libhwloc=2 cli11=2 nlohmann_json=3
  catch2=3 libsqlite ucx=1 libhwy=1.4 zstd blosc=1 zlib lz4-c bzip2 liblzma-devel isa-l eigen=3.4 libboost-headers=1)
xgboost_specs=('libxgboost>=2.1' 'libxgboost=*=cpu*')
# The programs whose files weft must read, XGBoost, and a newer UCX than Debian's.
test_tool_specs=(python=3.12 numpy 'zarr>=3' xarray "${xgboost_specs[@]}" 'py-xgboost=*=cpu*' ucx)
# Unlike Debian's, this clang-tidy does not search the system's headers, which takes most of the time.
tidy_specs=(clang-tools=22 clang-22) # The second has the headers that belong to the compiler.

# A shell that was set up for one of them has only a function by that name, and the program's path in a variable.
conda_program() {
  type -P micromamba || type -P "${MAMBA_EXE-}" || type -P mamba || type -P conda || type -P "${CONDA_EXE-}"
}

# environment_folder NAME SPEC...
environment_folder() {
  echo "${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/weft/$1-$(cksum <<<"${*:2}" | cut -d ' ' -f 1)"
}

# need_environment FOLDER SPEC...: makes it unless it is there. Fails, saying why, if it cannot.
need_environment() {
  local folder=$1 program
  shift
  [[ ! -f $folder/complete ]] || return 0
  if ! program=$(conda_program); then
    echo "dev: there is no micromamba, mamba or conda in PATH to get these from conda-forge: $*" >&2
    return 1
  fi
  mkdir -p "${folder%/*}" || return
  (
    # Some cluster file systems have no locks.
    flock 9 2>/dev/null || true
    [[ ! -f $folder/complete ]] || exit 0
    echo "dev: installing from conda-forge in $folder: $*" >&2
    rm -rf "$folder"
    if ! "$program" create --yes --quiet --override-channels --channel conda-forge --prefix "$folder" "$@" >&2; then
      echo "dev: $program failed. It needs to reach conda-forge, and room in ${folder%/*}, which XDG_CACHE_HOME moves." >&2
      exit 1
    fi
    touch "$folder/complete"
  ) 9>"${folder%/*}/lock"
}

# Sets test_tools to an environment that has them.
install_test_tools() {
  local folder
  folder=$(environment_folder test-tools "${test_tool_specs[@]}")
  test_tools=
  need_environment "$folder" "${test_tool_specs[@]}" || return
  # Programs get libxgboost's folder on their run path, so the copy that they link has no other libraries beside it.
  need_environment "$folder-xgboost" "${xgboost_specs[@]}" || return
  need_environment "$folder-cuda" cuda-nvdisasm=13 || return
  # shellcheck disable=SC2034 # dev reads it.
  test_tools=$folder
}

# The same, but that outside CI the work goes on without them.
need_test_tools() {
  install_test_tools && return
  [[ -z ${CI-} ]] || return 1
  echo "dev: the tests that need them will be skipped." >&2
}

# Sets clang_tidy to the program.
need_clang_tidy() {
  local folder
  folder=$(environment_folder tidy "${tidy_specs[@]}")
  need_environment "$folder" "${tidy_specs[@]}" || return
  # shellcheck disable=SC2034 # lint.sh reads it.
  clang_tidy=$folder/bin/clang-tidy
}

build_environment() { environment_folder build "${build_specs[@]}"; }

# Makes every later command build with conda-forge's compiler, tools and libraries, and with no others.
use_conda_to_build() {
  local folder
  folder=$(build_environment)
  need_environment "$folder" "${build_specs[@]}" || return
  export PATH=$folder/bin:$PATH CXX=$folder/bin/g++ CMAKE_PREFIX_PATH=$folder
  # Loaded modules set these.
  unset CXXFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH
}
