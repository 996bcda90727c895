#!/usr/bin/env bash
# examples.sh CASE BIN_FOLDER: checks what the examples print against the system's own tools.
set -euo pipefail
case=$1
bin=$2

scratch=$(mktemp -d)
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

expect_equal() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }

# Root may read anything, unless it gives that right up.
as_user() {
  if [[ $EUID -eq 0 ]]; then setpriv --bounding-set=-dac_override,-dac_read_search "$@"; else "$@"; fi
}

# expect_status STATUS COMMAND...: leaves the command's output in $scratch/out and $scratch/err.
expect_status() {
  local expected=$1 status=0
  shift
  "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
  cat "$scratch/err" >&2
  expect_equal "$status" "$expected"
}

expect_text() { grep -qF -- "$2" "$scratch/$1" || fail "'$2' is not in: $(<"$scratch/$1")"; }

system_headers() {
  local files lines bytes
  files=$(find /usr/include -type f -printf x | wc -c)
  read -r lines bytes < <(find /usr/include -type f -exec cat {} + | wc -lc)
  expect_status 0 "$bin/count_tree" /usr/include
  expect_equal "$(<"$scratch/out")" "$files files, $lines lines, $bytes bytes"
}

awkward_tree() {
  local tree=$scratch/tree
  mkdir -p "$tree/a/b" "$tree/empty" "$tree/closed"
  printf 'one\ntwo\n' >"$tree/a/b/name with"$'\n'"a line end"
  printf 'no end' >"$tree/a/unfinished"
  printf 'hidden\n' | tee "$tree/closed/inside" >"$tree/secret"
  : >"$tree/nothing"
  mkfifo "$tree/pipe"
  ln -s .. "$tree/a/loop"
  ln -s a/unfinished "$tree/link"
  ln -s nowhere "$tree/dangling"
  expect_status 0 "$bin/count_tree" "$tree"
  expect_equal "$(<"$scratch/out")" "5 files, 4 lines, 28 bytes"

  chmod 0 "$tree/closed" "$tree/secret"
  expect_status 1 as_user "$bin/count_tree" "$tree"
  expect_equal "$(<"$scratch/out")" "4 files, 2 lines, 14 bytes"
  expect_text err "$tree/closed: Permission denied"
  expect_text err "$tree/secret: cannot be read"
}

missing_folder() {
  expect_status 1 "$bin/count_tree" "$scratch/absent"
  expect_text err "$scratch/absent: No such file or directory"
  expect_status 2 "$bin/count_tree"
  expect_text err usage
}

progress() {
  expect_status 0 "$bin/tree_walk" 20
  expect_text err "weft: 20/20 done (100%)"
  expect_text out "The sum is 40495500, which is correct."
  if grep -q $'\r' "$scratch/err"; then fail "a bar was drawn into a file"; fi

  # script(1) gives the program a terminal.
  TERM=xterm expect_status 0 script --quiet --return --command "'$bin/tree_walk' 20" /dev/null
  expect_text out "########] 20/20 done"
  expect_status 2 "$bin/tree_walk" many
}

# Several workers contend for the shared state, however few cores the machine has.
shared_state() {
  WEFT_NWORKERS=3 expect_status 0 "$bin/parameter_server"
  awk '/^After 2400 updates/ && $9 < 0.001 { ok = 1 } END { exit !ok }' "$scratch/out" ||
    fail "the training has not converged: $(<"$scratch/out")"

  WEFT_NWORKERS=3 expect_status 0 "$bin/shortest_tour"
  expect_text out "The shortest tour has length 2734:"
  expect_equal "$(sed -n 's/.*: \(.*\)\.$/\1/p' "$scratch/out" | tr ' ' '\n' | sort -n | xargs)" "$(seq -s ' ' 0 11)"
  awk '/^Of 39916800 tours/ && $4 > 0.99 * $2 && $4 < $2 { ok = 1 } END { exit !ok }' "$scratch/out" ||
    fail "the search has not pruned most tours: $(<"$scratch/out")"
}

"$case"
