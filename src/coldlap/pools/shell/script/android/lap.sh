# Reads $dump as readings.py does. Sets `sensor` and `tenths` (of a degree), `status`, `charge`
# and `plugged`, each empty where unknown.
read_dump() {
  skin= hal= pack= status= level= scale= plugged= forced= frozen=
  for word in $(line "$dump" | sed -n -E '
    s/.*(IsStatusOverride: true|HAL Ready: false).*/forced=1/p
    s/.*(UPDATES STOPPED|present: false).*/frozen=1/p
    s/^[[:space:]]*Thermal Status: ([0-6])$/status=\1/p
    s/^ *(level|scale): ([0-9]+)$/\1=\2/p
    s/^ *temperature: ([1-7][0-9][0-9]|[1-9][0-9])$/pack=\1/p
    s/^ *[A-Za-z]+ powered: true$/plugged=1/p
    /Current temperatures from HAL/,$ {
      s/.*Temperature.mValue=([1-7][0-9]|[1-9])\.([0-9])[0-9]*, mType=3,.*/skin=\1\2/p
      s/.*Temperature.mValue=([1-7][0-9]|[1-9])\.([0-9])[0-9]*, mType=2,.*/hal=\1\2/p
    }'); do
    eval "[ \${${word%=*}:--1} -ge ${word#*=} ] || $word"  # Of two readings, the higher.
  done
  [ -z "$forced" ] || status=
  [ -z "$frozen" ] || pack= level= plugged=
  charge=
  [ -n "$level" ] && [ "${scale:-0}" -gt 0 ] && charge=$((100 * level / scale))
  sensor=skin tenths=$skin
  [ -n "$tenths" ] || sensor=battery tenths=${hal:-$pack}
  [ -n "$tenths" ] || sensor=none
  # With a "!", the battery overrules a skin that reads far less.
  [ -n "$skin" ] && [ $((${hal:-${pack:-0}} - skin)) -gt "$doubt_tenths" ] &&
    sensor=battery! tenths=${hal:-$pack}
  return 0
}

# These rewrite the frequency limits. Those that guard against heat stay, unless the pool asks.
quiet_daemons() {
  for name in $(getprop | sed -n 's/^\[init\.svc\.\(.*\)\]: \[running\]$/\1/p'); do
    case $stop_thermal:${name#vendor.} in
      ?:perfd | ?:mpdecision | 1:thermal-engine)
        undo setprop ctl.start "$name"
        setprop ctl.stop "$name"
        ;;
      ?:power-hal*)
        # Android cannot do without this service. Restarted so, it answers but gives no boosts.
        [ "$(getprop vendor.powerhal.init)" = 1 ] || continue
        undo setprop vendor.powerhal.init 1
        setprop vendor.powerhal.init 0
        setprop ctl.restart "$name"
        ;;
    esac
  done
}

# fix_clocks true|false: Android's fixed performance mode. Sets `fixed` if Android knows it.
fix_clocks() {
  # Before Android 11 it prints a complaint, with or without a failing status.
  answer=$(cmd power set-fixed-performance-mode-enabled "$1" 2>&1) && [ -z "$answer" ] &&
    fixed=granted
}

# Lets the shell's user, number 2000, and nobody else but root into the folder.
own_home() { { chown 2000 "$home"; chmod 700 "$home"; } 2>/dev/null; }

stay_alive_as_root() {
  # When adbd restarts, as it can when a cable is pulled, Android kills all in its cgroup.
  put /sys/fs/cgroup/cgroup.procs $$
  put /acct/cgroup.procs $$
  { tag cgroup <"$R/proc/self/cgroup"; } 2>/dev/null
  undo put /sys/power/wake_unlock coldlap
  put /sys/power/wake_lock coldlap
}

# say_system_log SLOT PID STATUS: what Android's log has of a runner since $since.
say_system_log() {
  grep -qE "coldlap-lap|Model executed|PyTorchObserver" "$home/lap/$1.output" ||
    logcat -d -v threadtime -T "$since.000" --pid="$2" -s ExecuTorch 2>&1 | tag "$1.logcat"
  [ "$3" != 137 ] || logcat -d -v brief -T "$since.000" -s lowmemorykiller 2>&1 | tag "$1.killer"
}

# Qualcomm's kernels park idle big cores, and refuse to pin anything to a parked core alone.
share_one_core() { :; }
