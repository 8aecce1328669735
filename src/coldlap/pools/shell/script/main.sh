# lap.sh run SETTINGS   runs the laps in SETTINGS. Exit: 0 done, 3 a lap looks spoiled, else failed.
# lap.sh stop [TOKEN]   ends that lease's laps, or anyone's, and restores the phone.
#
# `run` starts a `guard` in a session of its own, which outlives the connection. The guard gives
# the `work` a deadline and restores the phone however the work ends.

script=$0
home=${script%/files/*}
uid=$(id -u)
umask 0  # Root and the shell's user take turns in $home, which nobody else can enter.

# Our processes are known by their working folder. A process id could be anyone's by now.
find_all_in() {
  found=
  for process in /proc/[0-9]*; do
    [ "$process/cwd" -ef "$1" ] && [ "$process" != /proc/$$ ] && found="$found ${process#/proc/}"
  done
  [ -n "$found" ]
}

end_all_in() {
  for _ in 1 2 3 4 5; do
    find_all_in "$1" || return 0
    kill -s KILL $found 2>/dev/null
  done
}

read_lock() {
  holder= holder_id=
  { read -r holder holder_id <"$home/lock/token"; } 2>/dev/null
}

finish() {
  end_all_in "$home/lock"
  end_all_in "$home/lap"
  restore
  rm -f "$home/lock/token"
}

# Runs a command while no other start or stop is under way.
alone() { { flock 0 && "$@"; } <"$home"; }

is_held_by() {
  read_lock
  [ "$holder" = "${1:-$holder}" ]
}

finish_own() { ! is_held_by "$1" || finish; }

take_lock() {
  read_lock
  [ "${holder:-0}" -gt "$token" ] && find_all_in "$home/lock" && fault taken "$holder"
  finish
  { print "$token $uid" >"$home/lock/token"; } 2>/dev/null || fault full
}

left_by_root() {
  read_lock
  [ "$uid" != 0 ] && { [ "$holder_id" = 0 ] || [ -e "$home/original" ]; } && find_su
}

run() {
  if [ "$root" = 1 ] && [ "$uid" != 0 ]; then
    find_su || fault root
    exec $su "exec sh '$script' run '$1' '$su'"
  fi
  su=$2
  identity "$properties"
  left_by_root && $su "sh '$script' stop" </dev/null
  mkdir -p "$home/lock" "$home/lap" || fault full
  { chown 2000 "$home"; chmod 700 "$home"; } 2>/dev/null  # 2000 is the shell's user.
  trap 'alone finish_own "$token"; exit 1' HUP INT TERM
  alone take_lock || exit 1
  # The guard leads no process group, so setsid does not fork and its status is the guard's.
  setsid sh "$script" guard "$1" </dev/null &
  wait $!
}

guard() {
  cd "$home/lock" || exit 1
  # A stop that came before this process could be found has already freed the phone.
  alone is_held_by "$token" || exit 1
  if [ "$root" = 1 ]; then
    # When adbd restarts, as it can when a cable is pulled, Android kills all in its cgroup.
    put /sys/fs/cgroup/cgroup.procs $$
    put /acct/cgroup.procs $$
    undo put /sys/power/wake_unlock coldlap
    put /sys/power/wake_lock coldlap
  fi
  timeout -s KILL "$deadline_s" sh "$script" work "$1"
  outcome=$?
  alone finish_own "$token"
  say done $outcome
  exit $outcome
}

work() {
  measured= spoiled=0
  command time -v true >/dev/null 2>&1 && measured="command time -v"
  find_policies
  laps
  exit $spoiled
}

# The work stays in the guard's folder. Outside it, a stop would miss it, and it could lock the
# clocks again after they were restored.
[ "$1" = work ] || cd "$home" || exit 1
case $1 in
  stop)
    left_by_root && exec $su "exec sh '$script' stop $2"
    alone finish_own "$2"
    ;;
  run | guard | work)
    . "$2"
    "$1" "$2" "$3"
    ;;
  *) fault usage ;;
esac
