# shellcheck shell=bash
# Environments from conda-forge, which all checkouts share.

# GCC 13 is old enough for nvcc 12.4, and the sysroot has the glibc of RHEL 8. The versions are pinned to those that
# were tested, so that a new release of a library cannot break a user's build.
build_specs=(gxx=13 "sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28" cmake=4 ninja ccache pkg-config asio=1.36
  libprotobuf=7.35 libabseil spdlog=1.17 fmt=12 openssl=3 xxhash libhwloc=2 cli11=2 nlohmann_json=3
  catch2=3 libsqlite ucx=1 libhwy=1.4 zstd blosc=1 zlib lz4-c bzip2 liblzma-devel isa-l eigen=3.4 libboost-headers=1
  elfutils=0.194 libopenblas libzip 'libnetcdf=4.10=nompi*' 'hdf5=2=nompi*')
xgboost_specs=('libxgboost>=2.1' 'libxgboost=*=cpu*')
# For the tests: the Python packages whose files weft must read, XGBoost, and a newer UCX than Debian's.
test_tool_specs=(python=3.12 numpy 'zarr>=3' xarray netcdf4 h5py cftime "${xgboost_specs[@]}" 'py-xgboost=*=cpu*' ucx)
# Unlike Debian's, this clang-tidy does not search the system's headers, which would take most of its time.
tidy_specs=(clang-tools=22 clang-22) # clang-22 has the compiler's built-in headers.

# Prints the path of micromamba, mamba or conda. In a shell that was initialised for one of them, the name may be only a
# function, and the path is in MAMBA_EXE or CONDA_EXE.
conda_program() {
  type -P micromamba || type -P "${MAMBA_EXE-}" || type -P mamba || type -P conda || type -P "${CONDA_EXE-}"
}

# environment_folder NAME SPEC...: prints a folder in the cache whose name changes with the specs.
environment_folder() {
  echo "${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/weft/$1-$(cksum <<<"${*:2}" | cut -d ' ' -f 1)"
}

# need_environment FOLDER SPEC...: creates the environment unless it exists. Prints the reason and fails if it cannot.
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

# Installs the tests' tools, and sets test_tools to their environment.
install_test_tools() {
  local folder
  folder=$(environment_folder test-tools "${test_tool_specs[@]}")
  test_tools=
  need_environment "$folder" "${test_tool_specs[@]}" || return
  # Programs get libxgboost's folder on their run path, so libxgboost gets an environment without other libraries.
  need_environment "$folder-xgboost" "${xgboost_specs[@]}" || return
  need_environment "$folder-cuda" cuda-nvdisasm=13 || return
  # shellcheck disable=SC2034 # dev reads it.
  test_tools=$folder
}

# Like install_test_tools, but a failure is fatal only in CI.
need_test_tools() {
  install_test_tools && return
  [[ -z ${CI-} ]] || return 1
  echo "dev: the tests that need these packages will be skipped." >&2
}

# Installs clang-tidy, and sets clang_tidy to its path.
need_clang_tidy() {
  local folder
  folder=$(environment_folder tidy "${tidy_specs[@]}")
  need_environment "$folder" "${tidy_specs[@]}" || return
  # shellcheck disable=SC2034 # lint.sh reads it.
  clang_tidy=$folder/bin/clang-tidy
}

# Installs Taskflow's headers, for a peer of the benchmarks, where CMake will find them.
need_taskflow() {
  Taskflow_ROOT=$(environment_folder taskflow taskflow=4)
  export Taskflow_ROOT
  need_environment "$Taskflow_ROOT" taskflow=4
}

build_environment() { environment_folder build "${build_specs[@]}"; }

# Makes every later command build with conda-forge's compiler, tools and libraries, and with no others.
use_conda_to_build() {
  local folder
  folder=$(build_environment)
  need_environment "$folder" "${build_specs[@]}" || return
  export PATH=$folder/bin:$PATH CXX=$folder/bin/g++ CMAKE_PREFIX_PATH=$folder
  # Environment modules set these variables, which would bring in libraries from outside conda.
  unset CXXFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH
}
