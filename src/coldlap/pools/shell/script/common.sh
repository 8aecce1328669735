# Each line of output is a tag and its text. transcript.py reads them.

# Empty on a real device. A simulated one keeps its /sys and /proc under this prefix.
R=${COLDLAP_ROOT:-}
CPU=/sys/devices/system/cpu
DEVFREQ=/sys/class/devfreq

# In mksh, printf would start a process.
case $KSH_VERSION in
  *MIRBSD*) line() { print -r -- "$*"; } ;;
  *) line() { printf '%s\n' "$*"; } ;;
esac

# Once nobody listens, there is nobody to measure for.
say() { line "$*" || exit 1; }

tag() { sed "s/^/$1 /"; }

fault() {
  say fault "$@"
  exit 1
}

# Sets `value` to a file's first line, or to nothing, without starting a process.
get() {
  value=
  { read -r value <"$R$1"; } 2>/dev/null
  [ -n "$value" ]
}

# Sets `uptime`, and `now` in whole seconds. Unlike the date, it is never set back.
tick() {
  read -r uptime _ </proc/uptime
  now=${uptime%.*}
}
