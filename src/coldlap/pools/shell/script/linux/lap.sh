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
  # Unlike /proc's list, taskset leaves out the cores that are offline.
  allowed=${mask:-$(taskset -p $$ 2>/dev/null)}
  allowed=${allowed##* }
  case $allowed in "" | 0 | ????????????????*) return 0 ;; esac  # Too wide for the shell's numbers.
  core=0
  while [ $((0x$allowed >> core)) -gt 1 ]; do core=$((core + 1)); done
  mask=$(printf %x $((1 << core)))
}
