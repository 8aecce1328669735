ROOT_LOGIN="root login"

find_su() { try_su "sudo -n sh -c"; }

describe_system() {
  say system "$(uname -s)"
  [ -z "$R" ] || say simulated yes
  get /proc/sys/kernel/random/boot_id && say boot "$value"
  { get /proc/device-tree/model || get /sys/class/dmi/id/product_name; } && say product "$value"
  sed -n 's/^PRETTY_NAME=/os /p' "$R/etc/os-release" 2>/dev/null
  sed -n -e '/^model name/{s/^[^:]*:/cpu/p;q;}' "$R/proc/cpuinfo" 2>/dev/null
}
