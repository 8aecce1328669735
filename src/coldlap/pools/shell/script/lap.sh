# lap THREADS SLOT...: a lap of each slot. The settings define runner_SLOT, which calls `launch`.
lap() {
  threads=$1
  shift
  say lap "$@"
  gate
  [ -n "$prepared" ] || prepare_clocks
  prepared=1
  [ "$clocks" != locked ] || lock_clocks
  [ "$clocks" != fixed ] || fix_clocks true
  choose_cores "$threads"
  [ $# = 1 ] || [ "$threads" != 1 ] || share_one_core
  say targets $targets
  say buses $bus_targets
  say fixed $fixed
  say mask $mask
  conditions before  # With the reading that passed the gate.
  run_runners "$@"
  dump_sensors
  conditions after
  # On recent Pixels the mode holds every core at its top frequency, which hinders cooling.
  [ "$clocks" != fixed ] || fix_clocks false
  failed=
  { read -r failed <"$home/lap/failed"; } 2>/dev/null
  say failed $failed
  for slot in ${failed:-$*}; do report_runner "$slot"; done
  say end
  [ -z "$failed" ] || exit 1
  [ "$watch_s" = 0 ] || return 0
  # A first opinion, for a caller with no Python at hand. judge.py has the last word.
  read_dump
  [ "${tenths:-0}" -le "$hot_tenths" ] && [ "${status:-0}" -le "$max_status" ] && clocks_held ||
    spoiled=3
}

run_runners() {
  rm -f "$home"/lap/*
  since=$(date +%s)
  tick
  say began "$uptime"
  if [ "$watch_s" != 0 ]; then
    note_heat
    (cd "$home/lap" && while sleep "$watch_s"; do dump_sensors; note_heat; done) >/dev/null 2>&1 &
    "runner_$1" >/dev/null
    end_all_in "$home/lap"
  elif [ $# = 1 ]; then
    "runner_$1" >/dev/null
  else
    # The last one writes to the first one's pipe. Android lets its shell make no named pipes.
    : | chain "$@" >/proc/self/fd/0 || [ -s "$home/lap/failed" ] || fault pipes
  fi
  tick
  say ended "$uptime"
  line "$now" >"$home/last_lap"
}

# For a runner that works without rest. It reports these readings, and stops at a severe status.
note_heat() {
  read_dump
  line "${tenths:-0} ${status:-0}" >"$home/lap/heat.new" && mv "$home/lap/heat.new" "$home/lap/heat"
}

chain() {
  slot=$1
  shift
  if [ $# = 0 ]; then "runner_$slot"; else "runner_$slot" | chain "$@"; fi
}

# launch SLOT [NAME=VALUE]... RUNNER ARGUMENT...
# To take turns, the runner reads its descriptor 3 and writes to its 4.
launch() {
  slot=$1
  shift
  set -- env "$@"
  [ -z "$mask" ] || set -- taskset "$mask" "$@"
  # `time` gives the peak memory but hides a signal, so the inner shell writes the status down.
  (cd "$home/lap" && $measured timeout -s KILL "$lap_timeout_s" sh -c '
    "$@" >$0.output 2>&1 &
    echo $! >$0.pid
    wait $!
    echo $? >$0.status' "$slot" "$@" 3<&0 4>&1 >"$slot.usage" 2>&1) 2>/dev/null
  exited=
  { read -r exited <"$home/lap/$slot.status"; } 2>/dev/null
  [ "$exited" != 0 ] || return 0
  # The first to fail is the cause. The others would wait for their turns in vain.
  line "$slot" >>"$home/lap/failed"
  end_all_in "$home/lap"
}

report_runner() {
  at=$home/lap/$1 exited= pid=
  { read -r exited <"$at.status"; read -r pid <"$at.pid"; } 2>/dev/null
  [ -n "$pid" ] || fault full
  say "$1.status" "${exited:-timeout}"
  { tail -c 16000000 "$at.output"; line; } | tag "$1.output"
  grep -E "Max RSS|Maximum resident" "$at.usage" | tag "$1.usage"
  for name in outputs etdump; do
    [ ! -e "$at.$name" ] || base64 "$at.$name" | tag "$1.$name"
  done
  say_system_log "$1" "$pid" "$exited"
}
