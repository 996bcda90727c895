# shellcheck shell=bash
# `weft run`: stages and --dry-run.

local_run_follows_the_stages_of_the_manual() {
  awk '/^### Stages/ { found = 1 } found && /^```$/ { exit } inside; found && /^```sh/ { inside = 1 }' \
    "${root:?}/docs/programs.md" >commands.txt
  # Preparing is slow and slots are plenty, so a line that did not wait would find no input.
  # shellcheck disable=SC2016
  {
    echo 'test ! -e "broken.$1" && sleep 0.3 && echo "$1" >"$1"' >prepare
    echo 'cat "$@" >whole && sleep 0.3 && echo "$OMP_NUM_THREADS" >>whole' >assemble
    echo 'cat whole && echo "$OMP_NUM_THREADS"' >report
  }
  chmod +x prepare assemble report
  unset OMP_NUM_THREADS
  touch broken.b
  exits 1 run.log weft run commands.txt --nthreads 32 --checkpoint done.db
  expect has run.log 'of 4 commands, 1 succeeded, 2 did not start, and 1 failed: line 2$' \
    'nothing below the #weft wait in line 3 was started'
  is <(cut -f1,2 weft-output/commands.txt.1/lines.tsv | sort) $'1\tok\n2\tfailed\nline\tresult'

  exits 0 run.log weft run commands.txt --checkpoint done.db --dry-run
  is run.log "$(sed -n '/^\$ weft run .*--dry-run/,/^```/p' "$root/docs/programs.md" | sed '1d; $d')"

  rm broken.b
  exits 0 run.log weft run commands.txt --nthreads 32 --checkpoint done.db
  expect has run.log 'of 4 commands, 3 succeeded, 1 had in an earlier run$'
  is weft-output/commands.txt.2/0/8.out $'a\nb\n16\n1'
}

local_run_redoes_the_stages_after_one_that_has_changed() {
  # runs WORDS LINE...: a run of these lines succeeds, and adds these words to the log.
  runs() {
    : >log
    printf '%s\n' "${@:2}" | exits 0 run.log weft run - --checkpoint done.db
    is <(sort log | xargs) "$1"
  }
  local a='echo a >>log' b='echo b >>log' c='echo c >>log' z='echo z >>log' wait='#weft wait'
  runs 'a b z' "$a" "$b" "$wait" "$z"
  runs '' "$wait" "$b" "$a" "$wait" '#weft --retries 1' "$wait" "$z" "$wait"
  runs 'z' "$a" "$wait" "$z"
  runs 'a' "$b" "$wait" "$a"
  # This run stands for one that ends between the stages.
  runs 'c' "$a" "$b" "$c"
  runs 'z' "$a" "$b" "$c" "$wait" "$z"
}

local_run_that_is_interrupted_in_a_stage_resumes_there() {
  printf '%s\n' 'echo a >>log' '#weft wait' 'test -e pid || { echo $$ >pid; sleep 600; }' '#weft wait' 'echo z >>log' >list
  env --default-signal=INT weft run list --checkpoint done.db 2>run.log &
  await test -s pid
  kill -INT $!
  ends_with 130 $!
  await is_dead "$(cat pid)"
  is log a
  exits 0 run.log weft run list --checkpoint done.db
  is log $'a\nz'
}

local_run_takes_thousands_of_stages() {
  seq 2000 | sed 's/.*/echo & >>log\n#weft wait\n#weft wait/' >list
  exits 0 run.log weft run list --nthreads 4
  is log "$(seq 2000)"
}

local_run_reads_directives_as_people_type_them() {
  printf '\xef\xbb\xbf' >list
  printf '%s\r\n' '#weft --resources=a=1 --resources "b=2"' one '  #WEFT Wait  # for one' two \
    $'#weft\twait --cpus = 2' three '#weft wiat' '# weft wait' four >>list
  exits 0 run.log weft run list --resources a=1,b=2 --dry-run
  expect has run.log 'Stage 2, after the #weft wait in line 3' 'With --cpus 2$' 'Of 4 commands in 3 stages' \
    "line 7: '#weft wiat' is taken as a comment" "line 8: '# weft wait' is taken as a comment"
  expect has_lines 2 run.log 'With --resources a=1,b=2$'
  printf 'one \\\n#weft wait\ntwo\n' | exits 2 run.log weft run -
  expect has run.log 'line 2: this #weft wait would be part of the command above'
}

local_run_that_is_dry_starts_nothing_and_writes_nothing() {
  mkdir work && cd work || return
  printf '%s\n' true '#weft wait' 'touch started; sleep 600' >list
  exits 0 ../run.log weft run list --dry-run --checkpoint done.db --scheduler-file absent.json --report report.html
  is <(ls -A) list
  expect has ../run.log 'Of 2 commands in 2 stages, 2 would run$'

  weft run list --checkpoint done.db 2>../first.log &
  await test -e started
  exits 0 ../run.log weft run list --dry-run --checkpoint done.db
  expect has ../run.log '1  skip  true$' '3  run   touch'
  kill -KILL $!
  ends_with 137 $!
  local before
  before=$(find . -printf '%p %s %T@\n')
  exits 0 ../run.log weft run list --dry-run --checkpoint done.db
  is <(find . -printf '%p %s %T@\n') "$before"
  exits 1 ../run.log weft run list --dry-run --checkpoint list
  expect has ../run.log 'not a weft checkpoint'
}
