# Sets `su` to the words that run one quoted command as root: AOSP's form, or Magisk's.
# Each misreads the other's and may then wait for input, or for a tap on the screen.
find_su() {
  for su in "su 0 sh -c" "su -c"; do
    # Through sh, or a toybox that has a su of its own would run that one.
    answer=$(timeout -s KILL 5 sh -c "exec $su id" </dev/null 2>/dev/null)
    case $answer in "uid=0("*) return 0 ;; esac
  done
  su=
  return 1
}

is_root() { [ "$(id -u)" = 0 ]; }

# identity PATTERN: the properties whose names match, and what else tells phones apart.
identity() {
  getprop | grep -E "^\[($1)\]" | tag prop
  say kernel "$(uname -r)"
  get /proc/meminfo && say memory $value
  if is_root; then
    say root "${su:-adb root}"
  elif [ "$root" = 1 ] && find_su; then
    say root "$su"
  fi
}
