# Reads $dump as dumpsys.py does. Sets `sensor` and `tenths` (of a degree), `status`, `charge`
# and `plugged`, each empty where unknown.
read_dump() {
  skin= hal= pack= status= level= scale= plugged= forced= frozen=
  for word in $(print -r -- "$dump" | sed -n -E '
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
}

# Sets `obstacle` to why no lap may start now, or to nothing.
find_obstacle() {
  obstacle=
  if [ "${charge:-100}" -lt "$min_percent" ]; then
    obstacle="battery $charge"
  elif [ "${tenths:-0}" -gt "$limit_tenths" ]; then
    obstacle="warm $tenths $limit_tenths"
  elif [ "${status:-0}" -gt "$max_status" ]; then
    obstacle="status $status"
  elif [ "${tenths:-0}" -gt "$preferred_tenths" ] && [ $((now - arrived)) -lt "$preferred_wait_s" ]; then
    obstacle="warm $tenths $preferred_tenths"
  elif [ $sensor = none ] && { read -r last <"$home/last_lap"; } 2>/dev/null; then
    [ "$last" -le "$now" ] && [ $((now - last)) -lt "$blind_rest_s" ] && obstacle=resting
  fi
}

gate() {
  tick
  arrived=$now
  while :; do
    dump_sensors
    read_dump
    tick
    find_obstacle
    say reading "$uptime" $sensor ${tenths:-0} $obstacle
    case $obstacle in
      "") return 0 ;;
      resting) ;;
      battery*) [ -n "$plugged" ] && [ $((now - arrived)) -lt "$max_wait_s" ] || fault $obstacle ;;
      *) [ $((now - arrived)) -lt "$max_wait_s" ] || fault $obstacle ;;
    esac
    sleep "$poll_s"
  done
}
