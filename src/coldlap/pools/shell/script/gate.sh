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
