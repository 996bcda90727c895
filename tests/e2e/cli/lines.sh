# shellcheck shell=bash
# Checks of `weft` command lines that run nothing. The caller sets $weft.
: "${weft:?}"
failures=0

# Goes on, so that one run shows all there is to mend.
complain() {
  echo "$1" >&2
  failures=$((failures + 1))
}

commands() { "$weft" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'; }

flags_of() { "$weft" "$1" --help | sed -n 's/^  \(--[a-z-]\+\).*/\1/p'; }

# The commands of a shell script that start weft, directly or under a launcher, each on a line and from "weft" on.
weft_lines() {
  sed -E ':join; /\\$/ { N; s/\\\n//; b join }; s/(^| )#.*//; s/ ([0-9]?[<>]|&|\|)/\n/g; s/[;()] ?/\n/g' |
    sed -E 's/ --( |$)/\n/g' |
    sed -nE 's/^[ &|]*([A-Z_]+=\S* +)*((srun|mpirun)( +-\S+)* +)?(\S*\/)?(weft .*)/\6/p'
}

# accepts LINE: weft refuses the first flag that it does not know before it does anything, so with one such flag at the
# end, the error shows whether all the rest was understood. The second is for a line that ends in the name of a flag.
accepts() {
  local words answer
  mapfile -t words < <(xargs -n 1 printf '%s\n' <<<"${1#weft }")
  answer=$("$weft" "${words[@]}" --last-word --last-word 2>&1) || [[ $answer == *'has no flag --last-word.'* ]] || {
    echo "$answer"
    return 1
  }
}

# expect_accepted PLACE: checks each line of the standard input, and counts them.
accepted=0
expect_accepted() {
  local line answer
  while IFS= read -r line; do
    if answer=$(accepts "$line"); then accepted=$((accepted + 1)); else complain "$1: $line: $answer"; fi
  done
}
