# Nothing is changed before the command that undoes it is in a file, newest first. Root's file is
# $home/original, which the shell's user cannot carry out and so must not remove.
undo() {
  [ "$uid" = 0 ] && original=$home/original || original=$home/original.shell
  { line "$*" && { [ ! -e "$original" ] || cat "$original"; }; } >"$original.new" &&
    mv "$original.new" "$original" || fault full
}

restore() {
  for original in "$home/original.shell" "$home/original"; do
    [ -e "$original" ] || continue
    . "$original" >/dev/null 2>&1
    [ "$uid" != 0 ] && [ "$original" = "$home/original" ] || rm -f "$original"
  done
}

put() { { line "$2" >"$R$1"; } 2>/dev/null; }

# remember FILE...: in the order in which they are to be written back.
remember() {
  puts=
  for file; do
    get "$file" && puts="$puts put '$file' '$value';"
  done
  undo "$puts"
}

# try_cores LEAST MOST COUNT: sets `mask` to the online cores whose top frequency lies in that range,
# if there are so many and the kernel allows them. Qualcomm's refuses a core that it has parked.
try_cores() {
  bits=0 count=0
  for policy in $policies; do
    get "$CPU/cpufreq/$policy/cpuinfo_max_freq"
    [ "$value" -ge "$1" ] && [ "$value" -le "$2" ] || continue
    get "$CPU/cpufreq/$policy/related_cpus"
    for core in $value; do
      get "$CPU/cpu$core/online"
      [ "$value" = 0 ] || [ "$core" -gt 62 ] || bits=$((bits | 1 << core)) count=$((count + 1))
    done
  done
  [ "$count" -ge "$3" ] && taskset "$(printf %x $bits)" true 2>/dev/null && mask=$(printf %x $bits)
}

# Sets `mask` to all cores but those of the slowest cluster, if they are enough for $1 threads.
# The sides of a pair get one cluster, the fastest that holds them, or each could land on its own.
choose_cores() {
  mask= tops=
  [ "$cores" = big ] || return 0
  for policy in $policies; do
    get "$CPU/cpufreq/$policy/cpuinfo_max_freq" && tops="$tops $value" || return 0
  done
  tops=$(for top in $tops; do line "$top"; done | sort -nru)
  slowest=${tops##*[!0-9]}
  [ "$slowest" != "$tops" ] || return 0
  for top in $tops; do
    [ "$cluster_cores" -gt 0 ] && [ "$top" != "$slowest" ] || break
    try_cores "$top" "$top" "$cluster_cores" && return 0
  done
  try_cores $((slowest + 1)) 99999999 "$1" || :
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
      for bus in $buses; do
        remember "$DEVFREQ/$bus/max_freq" "$DEVFREQ/$bus/min_freq" "$DEVFREQ/$bus/max_freq"
      done
      ;;
    fixed) undo fix_clocks false ;;
  esac
}

# A minimum above the maximum is refused, hence the maximum twice. A governor that is left
# forgets its tunables.
remember_policy() {
  at=$1
  set -- $at/scaling_max_freq $at/scaling_min_freq $at/scaling_max_freq $at/scaling_governor
  get "$at/scaling_governor" && for file in "$R$at/$value"/*; do set -- "$@" "${file#"$R"}"; done
  remember "$@"
}

# Sets `top` to the highest number in a file.
find_top() {
  top=0
  get "$1" && for each in $value; do [ "$each" -le "$top" ] || top=$each; done
}

# Sets `targets` and `bus_targets` to NAME=FREQUENCY words.
# It runs before every lap, in case the last one slipped.
lock_clocks() {
  targets= bus_targets=
  for policy in $policies; do
    at=$CPU/cpufreq/$policy
    find_top "$at/scaling_available_frequencies" || continue
    listed=$value khz=
    for each in $listed; do
      [ "$each" -ge $((top / 100 * percent)) ] && [ "$each" -le "${khz:-$top}" ] && khz=$each
    done
    get "$at/scaling_available_governors"
    case " $value " in *" userspace "*) put "$at/scaling_governor" userspace ;; esac
    for name in max_freq min_freq max_freq setspeed; do put "$at/scaling_$name" "$khz"; done
    targets="$targets $policy=$khz"
  done
  # At the top, since other parts of the chip can vote a bus up, but not down.
  for bus in $buses; do
    find_top "$DEVFREQ/$bus/available_frequencies" || continue
    for name in max_freq min_freq; do put "$DEVFREQ/$bus/$name" "$top"; done
    bus_targets="$bus_targets $bus=$top"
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
