# shellcheck shell=bash
# `weft run`.

# is FILE TEXT: the file has exactly this text.
is() { [[ $(cat "$1") == "$2" ]] || fail "$1 holds '$(cat "$1")', not '$2'"; }

# A zombie counts as dead, since in a container nothing may reap an orphan.
is_dead() { ! grep -qsE '^State:\s+[^Z]' "/proc/$1/status"; }

local_run_keeps_the_output_of_each_line_and_lists_those_that_fail() {
  cat >list <<'END'
# A comment, which a backslash does not continue \
echo one; echo warned >&2

  printf '%s\n' "two  words" \
    continued
echo partial; echo 'no <such> file' >&2; exit 3
cat; test -z "$(env | grep ^WEFT_)"
kill -KILL $$
END
  exits 1 run.log weft run list --nthreads 2
  is weft-output/list.1/format 'weft run output 1'
  is weft-output/list.1/0/2.out one
  is weft-output/list.1/0/2.err warned
  is weft-output/list.1/0/4.out $'two  words\ncontinued'
  is weft-output/list.1/0/6.out partial
  expect files 5 'weft-output/list.1/0/*'
  expect has run.log "^weft: line 6 exited with status 3 after .* on worker: echo partial; echo 'no" '^    no <such> file$' \
    '^weft: line 8 was killed by SIGKILL' '5/5 done .*2 failed' 'of 5 commands, 3 succeeded, and 2 failed: lines 6, 8$'
  expect has weft-output/list.1/lines.tsv $'^7\tok\tsucceeded after .*\t-\tcat; test' $'^6\tfailed\t.*/list.1/0/6\techo'

  echo '[[ a == a ]] && echo bash' | exits 0 run.log weft run - --shell bash --output elsewhere
  is elsewhere/stdin.1/0/1.out bash
}

local_run_never_counts_a_line_as_done_whose_work_was_not() {
  printf '%s\n' 'sleep 600 &' $'echo one # note \\' 'echo two' >list
  exits 1 run.log weft run list --checkpoint done.db --nthreads 2
  is weft-output/list.1/0/2.out $'one\ntwo'
  exits 1 run.log weft run list --checkpoint done.db
  expect has run.log '^weft: line 1 left processes running' 'Remove the &' '1 had in an earlier run'
}

local_run_that_is_interrupted_says_where_its_output_is() {
  echo 'touch started; sleep 600' >list
  weft run list 2>run.log &
  await test -e started
  kill -TERM $!
  ends_with 143 $!
  expect has run.log 'interrupted.*/weft-output/list.1$'
}

local_run_reads_files_as_editors_save_them() {
  printf '# comment\necho é€😀\n\necho b\\ ' >plain
  sed 's/$/\r/' plain >crlf
  tr '\n' '\r' <plain >cr
  printf '\xef\xbb\xbf' | cat - crlf >marked
  iconv -f UTF-8 -t UTF-16LE marked >little
  iconv -f UTF-8 -t UTF-16BE marked >big
  { cat marked && printf '\r\n'; } | iconv -f UTF-8 -t UTF-16LE >terminated
  local file
  for file in plain crlf cr marked little big terminated; do
    exits 0 run.log weft run "$file"
    is "weft-output/$file.1/0/2.out" 'é€😀'
    is "weft-output/$file.1/0/4.out" 'b '
  done
}

# The file is read in blocks of 64 KiB. With one of the two paddings, a surrogate pair straddles the end of a block.
local_run_reads_utf16_across_blocks_and_names_the_line_of_an_error() {
  local padding faces
  faces=$(printf '😀%.0s' {1..20000})
  for padding in '' x; do
    printf '\xef\xbb\xbf#%s%s\necho %s\n' "$padding" "$faces" "$faces" | iconv -f UTF-8 -t UTF-16BE >"long$padding"
    exits 0 run.log weft run "long$padding"
    is "weft-output/long$padding.1/0/2.out" "$faces"
  done
  { cat long && printf '\xdc\x00\x00a'; } >unpaired
  exits 2 run.log weft run unpaired
  expect has run.log 'unpaired, line 3: .*not valid UTF-16'
  { cat long && printf '\x00'; } >truncated
  exits 2 run.log weft run truncated
  expect has run.log 'truncated, line 3: .*middle of a UTF-16 character'
}

local_run_refuses_a_bad_file_before_it_runs_anything() {
  refuses() {
    exits 2 run.log weft run "${@:2}"
    expect has run.log "$1"
  }
  printf 'touch ran\n\0' >binary
  { echo 'touch ran' && head -c 200000 /dev/zero | tr '\0' x; } >long
  printf 'touch ran\n#weft --cores 2\n' >directive
  printf 'touch ran \\\n' >unfinished
  refuses 'binary, line 2: .*zero byte' binary
  refuses 'long, line 2: .*longer than' long
  refuses "line 2: '--cores' is not" directive
  refuses 'ends after a backslash' unfinished
  refuses 'No such file' absent
  refuses 'Is a directory' .
  refuses '--timeout: .*soon' binary --timeout soon
  refuses 'one file'
  echo 'touch ran' >valid
  refuses '--shell: .*no-such-shell' valid --shell no-such-shell
  exits 1 run.log weft run valid --checkpoint valid
  expect has run.log 'not a weft checkpoint'
  exits 1 run.log weft run valid --output valid/below
  expect has run.log 'cannot make valid/below'
  expect files 0 ran
  echo '# nothing' >empty
  exits 0 run.log weft run empty
  expect has run.log 'no commands'
}

local_run_refuses_endless_input() {
  local line
  for line in 'touch ran' '' '# comment' '#weft wait' '#weft --cpus 2'; do
    exits 2 run.log weft run - < <(yes "$line")
    expect has run.log 'the standard input goes on past 10 million lines.*save them in a file'
  done
  exits 2 run.log weft run <(yes "#$(printf '%9999s' x)")
  expect has run.log 'goes on past 1 GiB'
  exits 2 run.log weft run - < <(yes | tr -d '\n')
  expect has run.log 'line 1: it is longer than 131071 bytes'
  exits 2 run.log weft run - < <(yes $'echo \\')
  expect has run.log 'it is longer than 131071 bytes'
  expect files 0 ran

  head -n 10000000 <(yes '') | exits 0 run.log weft run -
  { head -n 10000000 <(yes '') && echo 'touch ran'; } >list
  exits 0 run.log weft run - <list
  expect files 1 ran
}

local_run_gives_each_command_its_cpus_memory_retries_and_timeout() {
  cat >list <<'END'
echo $OMP_NUM_THREADS
echo try >>tries; cat tries; test $(wc -l <tries) = 3
#weft --cpus=1 --memory 200MiB  # One at a time.
mkdir lock && sleep 0.1 && rmdir lock || touch overlapped
mkdir lock && sleep 0.1 && rmdir lock || touch overlapped
#WEFT --timeout 300ms --retries 0
setsid sleep 600 & echo $! >pid; echo stuck >&2; wait
#weft --gpus 1
touch overlapped
#weft
echo $OMP_NUM_THREADS
END
  exits 1 run.log env -u OMP_NUM_THREADS WEFT_GPUS=none weft run list --nthreads 4 --memory-limit 300MiB --cpus 3 --retries 2
  is weft-output/list.1/0/1.out 3
  is weft-output/list.1/0/2.out $'try\ntry\ntry'
  is weft-output/list.1/0/11.out 3
  expect files 0 overlapped
  expect has run.log 'line 7 timed out after 300 ms' 'line 9 fits no worker' '1 gpu' '2 failed: lines 7, 9$'
  expect has_ended "$(cat pid)"
}

local_run_with_a_checkpoint_does_only_what_is_left() {
  printf '%s\n' 'echo a >>log; echo kept' 'echo twin >>log' 'echo twin >>log' 'echo b >>log; test -e fixed' >list
  exits 1 run.log weft run list --checkpoint done.db
  expect has_lines 4 log
  rm log
  touch fixed
  printf '%s\r\n' 'echo new >>log' '# now elsewhere' 'echo twin >>log' | cat - list >edited
  exits 0 run.log weft run edited --checkpoint done.db --timeout 1h
  is <(sort log) $'b\nnew\ntwin'
  expect has run.log 'of 6 commands, 3 succeeded, 3 had in an earlier run$'
  expect has weft-output/edited.1/lines.tsv $'^4\tskipped\t.*/list.1/0/1\t'
  WEFT_CHECKPOINT=done.db exits 0 run.log weft run edited
  expect has_lines 3 log
}

local_run_that_is_killed_leaves_no_process_and_resumes() {
  printf '%s\n' 'echo a >>log' 'test -e pid || { (setsid sleep 600 & echo $! >pid); sleep 600; }' >list
  weft run list --checkpoint done.db --nthreads 2 2>run.log &
  local run=$!
  await test -s pid
  await has weft-output/list.1/lines.tsv $'^1\tok'
  kill -KILL "$run"
  await is_dead "$(cat pid)"
  exits 0 run.log weft run list --checkpoint done.db
  is log a
}

local_run_uses_a_running_cluster_and_says_what_is_left_when_that_ends() {
  export WEFT_SCHEDULER_FILE=$PWD/cluster.json
  weft scheduler --dashboard-address off 2>scheduler.log &
  (cd / && exec weft worker --name far --nworkers 2 --nthreads 1) 2>worker.log &
  { seq -f 'echo %g' 1200 && echo 'test -e gate || sleep 600'; } >list
  weft run list --checkpoint done.db 2>run.log &
  local run=$!
  await has_lines 1200 weft-output/list.1/lines.tsv $'\tok\t.* on far-[01]\t'
  is weft-output/list.1/1/1200.out 1200
  weft shutdown
  ends_with 1 "$run"
  expect has run.log '1200 succeeded, 1 did not end' 'shut down'
  touch gate
  unset WEFT_SCHEDULER_FILE
  exits 0 run.log weft run list --checkpoint done.db
  expect has run.log '1 succeeded, 1200 had in an earlier run'
}

# Lines that fit no worker start no process, so many pass quickly.
local_run_takes_more_lines_than_it_has_in_flight() {
  { echo '#weft --cpus 999' && seq -f 'echo %g' 70000 && printf '#weft\necho last\n'; } >list
  exits 1 run.txt weft run list --nthreads 1
  expect has run.txt 'of 70001 commands, 1 succeeded, and 70000 failed: lines 2, 3, .* and more$'
  is weft-output/list.1/70/70003.out last
}

slurm_run_spreads_over_the_ranks_of_a_job_and_hides_them() {
  # Each command waits for all the others, so all four ranks must take part.
  # shellcheck disable=SC2016
  for _ in 1 2 3 4; do echo 'env >env.$$.$SLURMD_NODENAME; until [ $(ls env.* | wc -l) -ge 4 ]; do sleep 0.1; done'; done >list
  local launcher
  for launcher in srun mpirun; do
    if [[ $launcher == mpirun ]]; then require_mpirun; fi
    rm -f env.*
    job_ends_with 0 "$(submit job "$launcher weft run list && ! $launcher weft run absent" --nodes=2 --ntasks-per-node=2)"
    expect has job.out 'of 4 commands, 4 succeeded$' 'cannot read absent'
    expect has_lines 4 <(cat env.*) '^SLURM_JOB_ID='
    expect_not grep -E '^(WEFT_|SLURM_PROCID|SLURM_STEP|PMIX?_|OMPI_COMM)' env.*
  done
  expect has_lines 4 <(cut -f3 weft-output/list.1/lines.tsv | grep -o 'rank-.' | sort -u)
}

slurm_run_loses_no_line_to_a_job_that_is_cancelled() {
  # shellcheck disable=SC2016
  echo 'echo $SLURM_JOB_ID >>jobs; test $SLURM_JOB_ID != $(head -1 jobs) || sleep 600' >list
  weft slurm --queue shared --drain-margin 1s -- weft run list 2>run.log &
  local run=$!
  await test -s jobs
  scancel "$(cat jobs)"
  ends_with 0 "$run"
  expect has run.log 'of 1 command, 1 succeeded$'
}

slurm_run_loses_no_line_to_preemption() {
  # These die of SIGTERM, catch it and fail, and last until SIGKILL.
  local trap
  for trap in : "trap 'exit 1' TERM" "trap '' TERM"; do
    # shellcheck disable=SC2016
    echo "$trap;" 'echo >>starts; test -e preempted || { sleep 600 & wait $!; }'
  done >list
  weft slurm --queue scavenge --cores 8 -- weft run list 2>run.log &
  local run=$!
  await has_lines 3 starts
  sbatch --quiet --partition=owner --cpus-per-task=8 --output=/dev/null --wrap 'touch preempted'
  ends_with 0 "$run"
  expect has run.log 'of 3 commands, 3 succeeded$'
}

local_run_gives_each_command_a_gpu_of_its_own() {
  export WEFT_FAKE_GPUS_LIBRARIES=${bin:?}/../fake-gpus
  if [[ ! -e $WEFT_FAKE_GPUS_LIBRARIES/built ]]; then
    echo "Skipped: the stand-in GPUs are not built"
    exit 77
  fi
  # shellcheck disable=SC2016
  for _ in 1 2 3 4; do
    echo 'mkdir $CUDA_VISIBLE_DEVICES && echo $CUDA_VISIBLE_DEVICES >>gpus && until [ $(wc -l <gpus) -ge 2 ]; do sleep 0.02; done && rmdir $CUDA_VISIBLE_DEVICES'
  done >list
  exits 0 run.log "${root:?}/tests/with-fake-gpus" --count 2 -- weft run list --gpus 1 --nthreads 2
  expect has_lines 2 <(sort -u gpus) '^GPU-'
}
