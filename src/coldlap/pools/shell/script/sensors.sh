# Sets `policies` to the name of each cluster of cores, and `buses` to the clocks of memory and of
# the shared cache: Google's mif and dsu, Qualcomm's cpubw and llccbw, and Rockchip's dmc.
find_clocks() {
  policies= buses=
  for path in "$R$CPU"/cpufreq/policy*; do
    [ -d "$path" ] && policies="$policies ${path##*/}"
  done
  for path in "$R$DEVFREQ"/*; do
    case $path in
      *devfreq_mif | *devfreq_dsu | *,cpubw | *,llccbw | *dmc) buses="$buses ${path##*/}" ;;
    esac
  done
}

# conditions WHEN: the sensors as last dumped, and all else raw. The host decides what to believe.
conditions() {
  say_sensors "$1"
  get /proc/loadavg && say "$1.load" $value
  find_clocks
  for policy in $policies; do
    for name in scaling_cur_freq scaling_min_freq scaling_max_freq cpuinfo_max_freq related_cpus; do
      get "$CPU/cpufreq/$policy/$name" && say "$1.clock" $policy $name $value
    done
    { while read -r row; do say "$1.ticks" $policy $row; done \
      <"$R$CPU/cpufreq/$policy/stats/time_in_state"; } 2>/dev/null
  done
  for bus in $buses; do get "$DEVFREQ/$bus/cur_freq" && say "$1.bus" $bus $value; done
  return 0
}
