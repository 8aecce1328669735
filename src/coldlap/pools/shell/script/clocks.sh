# Nothing is changed before the command that undoes it is in a file, newest first. Root's file is
# $home/original, which the shell's user cannot carry out and so must not remove.
undo() {
  [ "$uid" = 0 ] && original=$home/original || original=$home/original.shell
  { print -r -- "$*"; cat "$original" 2>/dev/null; true; } >"$original.new" &&
    mv "$original.new" "$original" || fault full
}

restore() {
  for original in "$home/original.shell" "$home/original"; do
    [ -e "$original" ] || continue
    . "$original" >/dev/null 2>&1
    [ "$uid" != 0 ] && [ "$original" = "$home/original" ] || rm -f "$original"
  done
}

put() { { print -r -- "$2" >"$R$1"; } 2>/dev/null; }

# remember FILE...: in the order in which they are to be written back.
remember() {
  puts=
  for file; do
    get "$file" && puts="$puts put '$file' '$value';"
  done
  undo "$puts"
}

# Sets `mask` to all cores but those of the slowest cluster, if they are enough for $1 threads.
choose_cores() {
  mask= slowest=
  [ "$cores" = big ] || return 0
  for policy in $policies; do
    get "$CPU/cpufreq/$policy/cpuinfo_max_freq" || return 0
    [ -n "$slowest" ] && [ "$value" -ge "$slowest" ] || slowest=$value
  done
  bits=0 count=0
  for policy in $policies; do
    get "$CPU/cpufreq/$policy/cpuinfo_max_freq"
    [ "$value" -gt "$slowest" ] && get "$CPU/cpufreq/$policy/related_cpus" || continue
    for core in $value; do bits=$((bits | 1 << core)) count=$((count + 1)); done
  done
  [ "$count" -lt "$1" ] || mask=$(printf %x $bits)
}

prepare_clocks() {
  case $clocks in
    locked)
      quiet_daemons
      for file in "$R$CPU"/cpu[0-9]*/online; do
        file=${file#"$R"}
        get "$file" && [ "$value" = 0 ] && remember "$file" && put "$file" 1
      done
      for policy in $policies; do remember_policy "$CPU/cpufreq/$policy"; done
      ;;
    fixed)
      undo cmd power set-fixed-performance-mode-enabled false
      # Before Android 11 it prints a complaint, with or without a failing status.
      answer=$(cmd power set-fixed-performance-mode-enabled true 2>&1) && [ -z "$answer" ] &&
        fixed=granted
      ;;
  esac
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

# A minimum above the maximum is refused, hence the maximum twice. A governor that is left
# forgets its tunables.
remember_policy() {
  at=$1
  set -- $at/scaling_max_freq $at/scaling_min_freq $at/scaling_max_freq $at/scaling_governor
  get "$at/scaling_governor" && for file in "$R$at/$value"/*; do set -- "$@" "${file#"$R"}"; done
  remember "$@"
}

# Sets `targets` to POLICY=KHZ words. It runs before every lap, in case the last one slipped.
lock_clocks() {
  targets=
  for policy in $policies; do
    at=$CPU/cpufreq/$policy
    get "$at/scaling_available_frequencies" || continue
    listed=$value khz= top=0
    for each in $listed; do [ "$each" -le "$top" ] || top=$each; done
    for each in $listed; do
      [ "$each" -ge $((top / 100 * percent)) ] && [ "$each" -le "${khz:-$top}" ] && khz=$each
    done
    get "$at/scaling_available_governors"
    case " $value " in *" userspace "*) put "$at/scaling_governor" userspace ;; esac
    for name in max_freq min_freq max_freq setspeed; do put "$at/scaling_$name" "$khz"; done
    targets="$targets $policy=$khz"
  done
  # A new frequency takes a moment to show.
  clocks_held || sleep 0.1
}

clocks_held() {
  for target in $targets; do
    get "$CPU/cpufreq/${target%=*}/scaling_cur_freq" && [ "$value" != "${target#*=}" ] && return 1
  done
  return 0
}
