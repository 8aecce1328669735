ROOT_LOGIN="adb root"

# AOSP's form, or Magisk's. Each misreads the other's, and may then wait for input or for a tap.
find_su() { try_su "su 0 sh -c" "su -c"; }

describe_system() { getprop | grep -E "^\[($1)\]" | tag prop; }
