# shellcheck shell=bash
# The Debian 12 packages that each kind of work needs, and their installation.

declare -A package_groups=(
  [build]="g++ cmake ninja-build ccache libasio-dev libprotobuf-dev protobuf-compiler libspdlog-dev libabsl-dev
           libssl-dev libxxhash-dev libhwloc-dev libcli11-dev nlohmann-json3-dev libboost-dev pkgconf
           catch2 libsqlite3-dev libucx-dev libhwy-dev libzstd-dev libblosc-dev zlib1g-dev liblz4-dev
           libbz2-dev liblzma-dev libisal-dev libdw-dev libopenblas0-pthread libzip-dev libnetcdf-dev libhdf5-dev"
  [test]="iproute2 nftables slurmctld slurmd slurm-client openmpi-bin chromium libeigen3-dev gdb"
  [lint]="git clang-format shellcheck python3 python3-flake8 python3-mypy libopenmpi-dev libstarpu-dev"
  [bench]="python3 iproute2"
  [peers]="openmpi-bin libopenmpi-dev libstarpu-dev"
  [fuzz]="clang libclang-rt-14-dev"
)
# The dashboard's page is checked with Node.js. Debian's npm would conflict with a Node.js from elsewhere.
if ! command -v npm >/dev/null; then
  package_groups[test]+=" npm"
  package_groups[lint]+=" npm"
fi

# Other distributions have packages of the same names, but some of their versions are too old.
is_debian_12() { [[ $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null) == bookworm ]]; }

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# missing_packages GROUP...: prints the packages that are not installed, one on each line.
missing_packages() {
  local group package
  for group in "$@"; do
    for package in ${package_groups[$group]}; do is_installed "$package" || echo "$package"; done
  done
}

# Checks the user's rights before it runs a command with sudo, since clusters report a refused sudo to administrators.
can_be_root() {
  [[ $EUID -ne 0 ]] || return 0
  command -v sudo >/dev/null || return
  sudo --non-interactive --list true &>/dev/null ||
    { [[ -t 0 && " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]] && sudo true; }
}

# can_have_packages GROUP...: succeeds if the groups' packages are installed, or if the user could install them.
can_have_packages() {
  command -v apt-get >/dev/null && { [[ -z $(missing_packages "$@") ]] || can_be_root; }
}

say_how_root_installs() {
  echo "dev: on Debian 12, root installs what is missing with:" >&2
  echo "  apt-get update && apt-get install --no-install-recommends $(missing_packages "$@" | xargs)" >&2
}

# need_packages GROUP...: installs what is missing, or says what to install and fails.
need_packages() {
  local missing as_root=()
  if ! can_have_packages "$@"; then
    say_how_root_installs "$@"
    return 1
  fi
  mapfile -t missing < <(missing_packages "$@")
  [[ ${#missing[@]} -gt 0 ]] || return 0

  echo "dev: installing ${missing[*]}" >&2
  [[ $EUID -eq 0 ]] || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One broken third-party source fails the update, even though the lists that weft needs were fetched.
  "${apt[@]}" update || echo "dev: apt-get update failed; trying with the package lists at hand" >&2
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# want_packages GROUP: installs the group if the build's dependencies come from apt too. Otherwise it only prints a
# note, and the caller uses the programs in PATH.
want_packages() {
  if [[ -n ${uses_apt-} ]] && can_have_packages "$1" && need_packages "$1"; then return; fi
  echo "dev: nothing was installed for '$1', which uses these where they are there: $(xargs <<<"${package_groups[$1]}")" >&2
}

# need_promtool FOLDER: extracts promtool from Debian's prometheus package, whose installation would start a server.
need_promtool() {
  if command -v promtool >/dev/null || [[ -x $1/promtool ]] || ! command -v apt-get >/dev/null; then return; fi
  local scratch
  scratch=$(mktemp -d)
  mkdir -p "$1"
  if ! { (cd "$scratch" && apt-get -qq download prometheus) &&
    dpkg-deb --fsys-tarfile "$scratch"/*.deb | tar -x -C "$1" --strip-components=3 ./usr/bin/promtool; } 2>/dev/null; then
    echo "dev: promtool is not available, so the test of /metrics will skip it" >&2
  fi
  rm -r "$scratch"
}
