# lap.sh run SETTINGS   runs the laps in that file of $home.
#                       Exit status: 0 done, 3 a lap looks spoiled, else failed.
# lap.sh stop [TOKEN]   ends that lease's laps, or anyone's, and restores the device.
#
# `run` starts a `guard` in a session of its own, which outlives the connection. The guard gives
# the `work` a deadline and restores the device however the work ends.

case $0 in /*) script=$0 ;; *) script=$PWD/$0 ;; esac
home=${script%/files/*}
uid=$(id -u)
umask 0  # Root and the user take turns in $home, which nobody else can enter.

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
  { line "$token $uid" >"$home/lock/token"; } 2>/dev/null || fault full
}

left_by_root() {
  read_lock
  [ "$uid" != 0 ] && { [ "$holder_id" = 0 ] || [ -e "$home/original" ]; } && find_su
}

give_up() {
  trap '' HUP INT TERM
  alone finish_own "$token"
  exit 1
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
  own_home
  # Inside `alone`, a signal is only noted: a second `alone` would wait for the first for ever.
  signalled=
  trap signalled=1 HUP INT TERM
  alone take_lock || exit 1
  trap give_up HUP INT TERM
  [ -z "$signalled" ] || give_up
  [ "$silence_s" = 0 ] || end_on_silence
  # The setsid of Android 11 forks and returns at once, so the status comes through a pipe.
  {
    setsid sh "$script" guard "$1" </dev/null 3>&1 >&4 4>&- |
      { read -r outcome && exit "$outcome"; } &
  } 4>&1
  wait $!
}

# sshd tells a command nothing when its connection is lost. So the host sends a line now and then.
end_on_silence() {
  cd "$home/lock" || exit 1  # So that `finish` ends this too.
  {
    while timeout "$silence_s" sh -c 'read -r _' <&3; do :; done && kill -s TERM $$ &
  } 3<&0 >/dev/null 2>&1
  cd "$home" || exit 1
}

guard() {
  cd "$home/lock" || exit 1
  # A stop that came before this process could be found has already freed the device.
  alone is_held_by "$token" || exit 1
  trap : HUP TERM  # Sent to all of a user's processes, it must not prevent the restoring.
  [ "$root" != 1 ] || stay_alive_as_root
  timeout -s KILL "$deadline_s" sh "$script" work "$1" 3>&-
  outcome=$?
  alone finish_own "$token"
  say done $outcome
  line $outcome >&3
}

work() {
  measured= spoiled=0
  command time -v true >/dev/null 2>&1 && measured="command time -v"
  find_clocks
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
    . "$home/$2"
    "$1" "$2" "$3"
    ;;
  *) fault usage ;;
esac
