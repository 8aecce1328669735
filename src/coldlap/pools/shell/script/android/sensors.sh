dump_sensors() { dump=$(dumpsys thermalservice 2>&1; dumpsys battery 2>&1); }

# say_sensors WHEN
say_sensors() {
  { line "$dump"; dumpsys power 2>&1 | grep mWakefulness=; } | tag "$1.dumpsys"
  settings get global low_power 2>/dev/null | tag "$1.saver"
  case $dump in
    *"Current temperatures from HAL"*mType=0,*) ;;
    *) zones "$1" ;;
  esac
}

zones() {
  for zone in "$R"/sys/class/thermal/thermal_zone*; do
    get "${zone#"$R"}/type" && name=$value && get "${zone#"$R"}/temp" && say "$1.zone" $name $value
  done
}
