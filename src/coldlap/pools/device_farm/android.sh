# What Device Farm's host does to an Android phone, through adb.
phone() { adb -s "$DEVICEFARM_DEVICE_UDID" "$@" </dev/null; }

check() {
  phone shell "chmod 755 $1 && sha256sum $1" | grep -q "^$2" && return
  if phone shell "command -v sha256sum" | grep -q sha256sum; then
    echo "$1 did not reach the phone whole."
  else
    echo "The phone has no sha256sum. Select one with Android 8 or later."
  fi
  exit 1
}

case $1 in
  root) # The lap script finds su by itself. Restarting adbd is for a phone that has none.
    phone shell "timeout 20 sh -c 'su 0 id; su -c id'" 2>&1 | grep -q uid=0 && exit
    phone root
    timeout 120 adb -s "$DEVICEFARM_DEVICE_UDID" wait-for-device
    ;;
  push) # HOST_PATH PHONE_PATH SHA256
    phone push "$2" "$3" >/dev/null && check "$3" "$4"
    ;;
  shell)
    phone shell "$2"
    ;;
esac
