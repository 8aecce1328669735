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
