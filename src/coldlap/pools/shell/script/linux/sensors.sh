# Sets `dump` to the hottest of the processor's thermal zones, in thousandths of a degree.
dump_sensors() {
  dump=
  for zone in "$R"/sys/class/thermal/thermal_zone*; do
    get "${zone#"$R"}/type"
    case $value in
      [Cc][Pp][Uu]* | soc*thermal | *core*thermal | x86_pkg_temp) get "${zone#"$R"}/temp" ;;
      *) continue ;;
    esac
    # An absent sensor reads 0, or far out of range.
    { [ "$value" -ge "${dump:-1000}" ] && [ "$value" -lt 130000 ]; } 2>/dev/null && dump=$value
  done
}

say_sensors() {
  say "$1.cpu" $dump
  ! command -v vcgencmd >/dev/null || vcgencmd get_throttled 2>/dev/null | tag "$1.firmware"
}
