#!/usr/bin/env bash
# check.sh CASE BUILD_FOLDER CMAKE COMPILER: runs one case, which uses weft from outside the checkout as a user would.
set -euo pipefail
case=$1
build=$2
cmake=$3
compiler=$4
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=${here%/tests/packaging}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$here/consumer" "$scratch/consumer"
cd "$scratch"
# CMake's default generator needs make, which a machine with Ninja may lack.
if command -v ninja >/dev/null; then export CMAKE_GENERATOR=Ninja; fi

fail() {
  echo "$1" >&2
  exit 1
}

need() {
  command -v "$1" >/dev/null && return
  echo "Skipped: $1 is not installed."
  exit 77
}

# Installs weft and then moves the prefix, as when a prefix is copied to a cluster's shared file system.
install_weft() {
  "$cmake" --install "$build" --prefix "$scratch/staged" >/dev/null
  mv staged prefix
}

# check_walk PROGRAM: runs a build of consumer/walk.cpp and checks its answer.
check_walk() {
  local sum
  sum=$("$1")
  [[ $sum == 101025 ]] || fail "the program printed '$sum'"
}

# Has a test of the build read NetCDF through the libweft in prefix/, which must load its own module, and only then.
check_netcdf() {
  [[ -e $build/lib/weft/libweft_netcdf.so ]] || return 0
  local library module run
  library=$(echo "$scratch"/prefix/lib*/libweft.so)
  module=${library%/*}/weft/libweft_netcdf.so
  run=(env LD_PRELOAD="$library" "$build/bin/files_tests" '[installed]')
  if ldd "$library" | grep -E 'lib(netcdf|hdf5)'; then fail "every program would load these"; fi
  "${run[@]}"
  mv "$module" module
  if "${run[@]}" >output; then fail "another module than the installed one was loaded"; fi
  mv module "$module"
  expect output libweft_netcdf.so
}

# Builds and runs the consumer project against the weft in prefix/.
use_prefix() {
  if grep -rlF --include='*.cmake' --include='*.pc' "$build" prefix; then fail "these files name the build folder"; fi
  "$cmake" -S consumer -B consumer/build -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_CXX_COMPILER="$compiler"
  "$cmake" --build consumer/build
  check_walk consumer/build/walk
  prefix/bin/weft --help >/dev/null
  check_netcdf
}

installed() {
  install_weft
  use_prefix
  if [[ -e $build/lib/libweft_xgboost.so ]]; then
    [[ $(consumer/build/boost) == 3 ]] || fail "the program with weft::xgboost did not train"
  fi
}

# link_walk ARGUMENT...: installs weft, and compiles consumer/walk.cpp with pkg-config's flags and these arguments.
link_walk() {
  local flags
  need pkg-config
  install_weft
  read -ra flags < <(PKG_CONFIG_PATH=$(find "$scratch/prefix" -name pkgconfig) pkg-config --cflags --libs weft)
  "$compiler" -std=c++20 consumer/walk.cpp "$@" "${flags[@]}" -o walk
}

pkg_config() {
  link_walk
  check_walk ./walk
}

archive() {
  "${cmake%/*}/cpack" --config "$build/CPackConfig.cmake" -B packed
  mkdir prefix
  tar -xf packed/weft-*.tar.gz -C prefix --strip-components=1
  rm -r packed
  use_prefix
  if find prefix -regex '.*/libweft\(_netcdf\)?\.so' -exec ldd prefix/bin/weft {} + | grep ' => ' |
    grep -vF " => $scratch/" |
    grep -vE '^\s(lib(c|m|dl|rt|pthread|anl|resolv|util|stdc\+\+|gcc_s)\.so|/)'; then
    fail "the archive lacks these libraries"
  fi
}

fetched() {
  need git
  # FetchContent needs a repository. This one holds the working tree, including uncommitted changes.
  mkdir weft
  tar -c -C "$checkout" --exclude='./build*' --exclude='./.*' --exclude=node_modules . | tar -x -C weft
  git -C weft init --quiet
  git -C weft checkout --quiet -b main
  git -C weft add .
  git -C weft -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet -m weft

  cp "$here/fetcher/CMakeLists.txt" consumer
  "$cmake" -S consumer -B consumer/build -DWEFT_URL="file://$scratch/weft" -DCMAKE_CXX_COMPILER="$compiler" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$here/reuse-objects;$build" -DCMAKE_CXX_FLAGS= -DWEFT_CUDA=OFF -DWEFT_XGBOOST=OFF
  "$cmake" --build consumer/build --parallel 2
  check_walk consumer/build/walk
  consumer/build/_deps/weft-build/bin/weft --help >/dev/null
  local file
  for file in compile_commands.json CPackConfig.cmake bin lib; do
    [[ ! -e consumer/build/$file ]] || fail "weft has put $file into the project's build folder"
  done
}

# The program defines and exports every function of spdlog, Boost and protobuf that weft's objects use, as if it had
# other versions of them. libweft must call none of these definitions.
own_libraries() {
  local namespace namespaces=(6spdlog 5boost)
  [[ ${PRIVATE_PROTOBUF:-1} == 0 ]] || namespaces+=(6google8protobuf)
  nm --portability "$build"/{proto,common,scheduler/dashboard}/libweft_*.a >symbols
  for namespace in "${namespaces[@]}"; do
    awk -v pattern="^_ZNK?$namespace" '$2 ~ /^[UWT]$/ && $1 ~ pattern { print "--defsym=" $1 "=own_version" }' symbols |
      sort -u | grep . >>names || fail "weft's objects name no function of $namespace"
  done
  link_walk consumer/own_libraries.cpp -Wl,@names -rdynamic
  check_walk ./walk

  # The names of Abseil and fmt have their version in them, so the symbols of another version cannot match.
  if nm --dynamic --undefined-only --demangle prefix/lib*/libweft.so | grep -E ' U ([a-z ]+ for )?(absl|fmt)::' |
    grep -vE 'absl::(lts_|debian)[0-9]+::|fmt::v[0-9]+::'; then
    fail "libweft takes these from whichever version is loaded first"
  fi
}

# expect FILE TEXT...: fails unless the file contains each text.
expect() {
  local text
  cat "$1"
  for text in "${@:2}"; do grep -qF -- "$text" "$1" || fail "this does not say '$text'"; done
}

missing_libraries() {
  if "$cmake" -S "$checkout" -B build -DCMAKE_CXX_COMPILER="$compiler" -DCMAKE_DISABLE_FIND_PACKAGE_{CLI11,hwy}=ON \
    >/dev/null 2>errors; then
    fail "weft was configured without CLI11 and Highway"
  fi
  expect errors 'Highway 1 (Debian: libhwy-dev, conda-forge: libhwy)' CLI11
  if grep -q protobuf errors; then fail "protobuf is not missing"; fi
}

# make_bare_checkout [TOOL...]: copies ./dev and its scripts to bare/, and links a few basic tools and these into
# tools/.
make_bare_checkout() {
  local tool
  mkdir tools bare
  cp -r "$checkout/dev" "$checkout/scripts" bare
  for tool in bash cksum cut dirname mkdir rm sed uname "$@"; do ln -s "$(type -P "$tool")" tools; done
}

# with_bare_environment [VARIABLE=VALUE...] COMMAND...: runs the command with only tools/ in PATH.
with_bare_environment() { env -i PATH="$scratch/tools" HOME="$scratch" "$@"; }

# Runs ./dev on a machine that has a shell and little else.
no_root() {
  make_bare_checkout
  local demo=(with_bare_environment bare/dev demo)
  if "${demo[@]}" 2>errors; then fail "the demo succeeded without a compiler"; fi
  expect errors 'CMake 3.24' 'C++20 compiler' 'install micromamba'

  printf '#!/usr/bin/env bash\necho "asked: $*"\nexit 1\n' >tools/conda
  chmod +x tools/conda
  if "${demo[@]}" 2>errors; then fail "the demo succeeded though conda failed"; fi
  expect errors 'asked: create' '--override-channels --channel conda-forge' 'conda failed'
}

# Runs ./dev for a user who could be root but chooses conda. The tools are fakes that only record their arguments.
chosen_conda() {
  local tool
  make_bare_checkout mktemp realpath touch xargs echo
  for tool in apt-get cmake ctest dpkg-deb sudo tar nproc conda; do
    printf '#!/usr/bin/env bash\necho "%s $*" >>%q\n' "$tool" "$scratch/calls" >"tools/$tool"
    chmod +x "tools/$tool"
  done
  echo 'echo 128' >>tools/nproc
  echo 'exit 2' >>tools/tar
  # Like the real conda, the fake refuses a prefix inside another environment.
  # shellcheck disable=SC2016 # The fake expands these variables.
  echo '[[ ! -e ${8%/*}/conda-meta ]] && mkdir -p "$8/conda-meta"' >>tools/conda
  local dev=(with_bare_environment WEFT_DEPENDENCIES=conda bare/dev)

  "${dev[@]}" test
  expect calls '-DWEFT_BUILD_TESTS=ON -DWEFT_TEST_TOOLS=/' '--parallel 8 ' 'ctest '
  if grep -E '^sudo|^apt-get.* install' calls; then fail "the system was to be changed"; fi

  rm calls
  "${dev[@]}" install prefix >advice
  grep -q -- '-DWEFT_TEST_TOOLS=$' calls || fail "what is installed would link the tests' libraries"
  expect advice "export PATH=$scratch/prefix/bin:$scratch/.cache/weft/build-"
}

compile() { LC_ALL=C "$compiler" -std=c++20 -fsyntax-only -isystem prefix/include "$1"; }

wrong_argument() {
  install_weft
  compile consumer/walk.cpp
  local mistake errors
  for mistake in 'walk, "zero", 450' 'walk, 0' 'walk, weft::Future<std::string>{}, 450' '[argc] { return argc; }'; do
    sed "s/std::cout .*/client.submit($mistake).wait();/" consumer/walk.cpp >wrong.cpp
    if errors=$(compile wrong.cpp 2>&1); then fail "submit($mistake) compiles"; fi
    echo "$errors"
    grep -q 'error: .*weft: ' <<<"$errors" || fail "submit($mistake): the error is not in weft's words"
    [[ $(grep -c 'error: ' <<<"$errors") -eq 1 ]] || fail "submit($mistake): there is more than one error"
    [[ $(wc -l <<<"$errors") -le 20 ]] || fail "submit($mistake): the error is longer than 20 lines"
  done
}

"$case"
