dump_sensors() { dump=$(dumpsys thermalservice 2>&1; dumpsys battery 2>&1); }

# conditions WHEN: $dump and all else raw, so that the host alone decides what to believe.
conditions() {
  { print -r -- "$dump"; dumpsys power 2>&1 | grep mWakefulness=; } | tag "$1.dumpsys"
  case $dump in
    *"Current temperatures from HAL"*mType=0,*) ;;
    *) zones "$1" ;;
  esac
  get /proc/loadavg && say "$1.load" $value
  find_policies
  for policy in $policies; do
    for name in scaling_cur_freq scaling_min_freq scaling_max_freq related_cpus; do
      get "$CPU/cpufreq/$policy/$name" && say "$1.clock" $policy $name $value
    done
    { while read -r row; do say "$1.ticks" $policy $row; done \
      <"$R$CPU/cpufreq/$policy/stats/time_in_state"; } 2>/dev/null
  done
  return 0
}

zones() {
  for zone in "$R"/sys/class/thermal/thermal_zone*; do
    get "${zone#"$R"}/type" && name=$value && get "${zone#"$R"}/temp" && say "$1.zone" $name $value
  done
}
