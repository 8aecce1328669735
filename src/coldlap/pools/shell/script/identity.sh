# Sets `su` to the words that run one quoted command as root, the first of the system's that work.
try_su() {
  for su; do
    # Through sh, or a toybox that has a su of its own would run that one.
    answer=$(timeout -s KILL 5 sh -c "exec $su id" </dev/null 2>/dev/null)
    case $answer in "uid=0("*) return 0 ;; esac
  done
  su=
  return 1
}

# identity PATTERN: what tells devices apart. On Android, the properties whose names match.
identity() {
  describe_system "$1"
  say kernel "$(uname -r)"
  say machine "$(uname -m)"
  { while read -r name amount; do
    case $name in
      MemTotal:) say memory $name $amount ;;
      MemAvailable:) say available $amount && break ;;
    esac
  done <"$R/proc/meminfo"; } 2>/dev/null
  for name in base64 flock setsid sha256sum stat timeout; do
    command -v $name >/dev/null || say missing $name
  done
  if [ "$(id -u)" = 0 ]; then
    say root "${su:-$ROOT_LOGIN}"
  elif [ "$root" = 1 ] && find_su; then
    say root "$su"
  fi
}
