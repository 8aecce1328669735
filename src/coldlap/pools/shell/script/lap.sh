# lap SLOT THREADS LIBRARY_PATH RUNNER ARGUMENT...
lap() {
  say lap "$1"
  gate
  [ -n "$prepared" ] || prepare_clocks
  prepared=1
  [ "$clocks" != locked ] || lock_clocks
  choose_cores "$2"
  say targets $targets
  say fixed $fixed
  say mask $mask
  shift 2
  conditions before  # With the reading that passed the gate.
  run_runner "$@"
  dump_sensors
  conditions after
  report_runner
  say end
  [ "$exited" = 0 ] || exit 1
  # A first opinion, for a caller with no Python at hand. judge.py has the last word.
  read_dump
  [ "${tenths:-0}" -le "$hot_tenths" ] && [ "${status:-0}" -le "$max_status" ] && clocks_held ||
    spoiled=3
}

run_runner() {
  libraries=$1
  shift
  [ -z "$libraries" ] || set -- env "LD_LIBRARY_PATH=$libraries" "$@"
  [ -z "$mask" ] || set -- taskset "$mask" "$@"
  rm -f "$home"/lap/*
  since=$(date +%s).000
  tick
  say began "$uptime"
  # `time` gives the peak memory but hides a signal, so the inner shell writes the status down.
  (cd "$home/lap" && $measured timeout -s KILL "$lap_timeout_s" sh -c '
    "$@" >output 2>&1 &
    echo $! >pid
    wait $!
    echo $? >status' sh "$@" >usage 2>&1)
  tick
  say ended "$uptime"
  print "$now" >"$home/last_lap"
  exited= pid=
  { read -r exited <"$home/lap/status"; read -r pid <"$home/lap/pid"; } 2>/dev/null
  [ -n "$exited" ] || end_all_in "$home/lap"
}

report_runner() {
  [ -n "$pid" ] || fault full
  say status "${exited:-timeout}"
  { tail -c 4000000 "$home/lap/output"; print; } | tag output
  grep "^Max RSS" "$home/lap/usage" | tag usage
  grep -qE "Model executed|PyTorchObserver" "$home/lap/output" ||
    logcat -d -v threadtime -T "$since" --pid="$pid" -s ExecuTorch 2>&1 | tag logcat
  [ "$exited" != 137 ] || logcat -d -v brief -T "$since" -s lowmemorykiller 2>&1 | tag killer
}
