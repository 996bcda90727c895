#!/usr/bin/env bash
# pages.sh CASE WEFT EXTRACTED_FOLDER, from the repository's root: holds the manual against itself and the `weft` command.
# shellcheck disable=SC2016 # The backquotes are Markdown's.
set -euo pipefail
weft=$2
extracted=$3
source tests/e2e/cli/lines.sh

manual=(README.md docs/*.md)
pages=("${manual[@]}" CONTRIBUTING.md examples/README.md)

prose() { sed '/^ *```/,/^ *```/d' "$1"; }

# As GitHub makes them from the headings.
anchors() { prose "$1" | sed -nE 's/^#+ (.*)/\L\1/p' | sed 's/[^a-z0-9 _-]//g; s/ /-/g'; }

links() { prose "$1" | sed 's/`[^`]*`//g' | grep -oE '\]\([^)]+\)' | sed 's/^](//; s/)$//'; }

# Or a block that is indented, or marked otherwise, would go uncompiled.
every_block_is_extracted() {
  local page written found
  for page in "${manual[@]}"; do
    written=$(grep -ciE '^[ >]*``` *(c|cc|cpp|cxx|c\+\+|cu|cuda)\b' "$page") || true
    found=$(cat "$extracted"/* | grep -c "^#line [0-9]* \"$page\"") || true
    ((written == found)) || complain "$page has $written blocks of C++, of which $found are compiled. Start each with \`\`\`cpp."
  done
}

links_resolve() {
  local page link file checked=0
  for page in "${pages[@]}"; do
    while IFS= read -r link; do
      if [[ $link == *://* ]]; then continue; fi
      file=${link%%#*}
      if [[ -n $file ]]; then file=$(dirname "$page")/$file; else file=$page; fi
      if [[ ! -e $file ]]; then
        complain "$page links to $link, which does not exist"
      elif [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); then
        complain "$page links to $link, but there is no such heading"
      fi
      checked=$((checked + 1))
    done < <(links "$page")
  done
  ((checked > 0)) || complain "no link was found"
}

every_page_is_listed() {
  local file
  for file in docs/*.md; do
    grep -q "^| \[.*\]($file) |" README.md || complain "README.md's table lacks $file"
  done
  while IFS= read -r file; do
    grep -qF "(${file#examples/})" examples/README.md || complain "examples/README.md lacks $file"
  done < <(grep -rlE '^int main\(|^#SBATCH' examples)
}

command_lines_are_accepted() {
  local file names
  names=$(commands | paste -sd '|')
  for file in "${pages[@]}"; do
    expect_accepted "$file" < <(sed -n '/^```sh$/,/^```$/p' "$file" | weft_lines)
    expect_accepted "$file" < <(prose "$file" | grep -oE "\`[^\`]*\`" | tr -d '`' | weft_lines | grep -E "^weft ($names)\b")
  done
  while IFS= read -r file; do
    expect_accepted "$file" < <(weft_lines <"$file")
  done < <(find examples -name '*.sbatch')
  ((accepted > 0)) || complain "no command line was found"
}

every_flag_is_described() {
  local command flag
  [[ -n $(commands) ]] || complain "no command was found"
  for command in $(commands); do
    for flag in $(flags_of "$command"); do
      grep -qE -- "$flag([^a-z-]|$)" docs/*.md || complain "no page mentions $flag of weft $command"
    done
  done
}

"$1"
((failures == 0))
