# Sets `sensor` and `tenths` (of a degree). A board tells no thermal status and no charge.
read_dump() {
  sensor=none tenths= status= charge=
  [ -z "$dump" ] || sensor=cpu tenths=$((dump / 100))
}

# No service of a board's is stopped. One that rewrites the limits shows as a lock that slips.
quiet_daemons() { :; }

own_home() { chmod 700 "$home"; }

stay_alive_as_root() { :; }

say_system_log() { :; }

# Narrows `mask` to its last core. On one core, laps in turns also meet the same neighbours.
share_one_core() {
  command -v taskset >/dev/null || return 0
  allowed=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)
  core=${allowed:-63}
  [ "$core" -lt 63 ] || return 0  # A wider mask does not fit the shell's numbers.
  while [ -n "$mask" ] && [ "$core" -gt 0 ] && [ $((0x$mask >> core & 1)) = 0 ]; do
    core=$((core - 1))
  done
  mask=$(printf %x $((1 << core)))
}
