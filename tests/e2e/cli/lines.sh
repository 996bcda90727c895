# shellcheck shell=bash
# Helpers that check `weft` command lines without running them. The caller sets $weft.
: "${weft:?}"
failures=0

# Records a failure and continues, so that one run shows every failure.
complain() {
  echo "$1" >&2
  failures=$((failures + 1))
}

commands() { "$weft" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'; }

flags_of() { "$weft" "$1" --help | sed -n 's/^  \(--[a-z-]\+\).*/\1/p'; }

# Reads a shell script, and prints each command that starts weft, directly or under a launcher, from "weft" on.
weft_lines() {
  sed -E ':join; /\\$/ { N; s/\\\n//; b join }; s/(^| )#.*//; s/ ([0-9]?[<>]|&|\|)/\n/g; s/[;()] ?/\n/g' |
    sed -E 's/ --( |$)/\n/g' |
    sed -nE 's/^[ &|]*([A-Z_]+=\S* +)*((srun|mpirun)( +-\S+)* +)?(\S*\/)?(weft .*)/\6/p'
}

# accepts LINE: whether weft parses the line. weft rejects the first unknown flag before it does anything, so with an
# unknown flag appended, the error shows whether the rest was understood. The flag is appended twice, since a line may
# end in a flag that takes the first as its value.
accepts() {
  local words answer
  mapfile -t words < <(xargs -n 1 printf '%s\n' <<<"${1#weft }")
  answer=$("$weft" "${words[@]}" --last-word --last-word 2>&1) || [[ $answer == *'has no flag --last-word.'* ]] || {
    echo "$answer"
    return 1
  }
}

# expect_accepted PLACE: checks each line of the standard input, and counts the accepted ones.
accepted=0
expect_accepted() {
  local line answer
  while IFS= read -r line; do
    if answer=$(accepts "$line"); then accepted=$((accepted + 1)); else complain "$1: $line: $answer"; fi
  done
}
