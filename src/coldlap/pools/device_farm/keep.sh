# Runs one lap on Device Farm's host and saves its output at once, so that a timeout keeps it.
# Usage: bash keep.sh SLOT TRIES COMMAND...
slot=$1 tries=$2
shift 2

for ((try = 1; try <= tries; try++)); do
  # A run that ends by itself cleans up and hands over its artifacts. A stopped one may not.
  if [ "$(date +%s)" -gt "${COLDLAP_LAST_START:-9999999999}" ]; then
    echo "No time is left for lap $slot."
    exit 75
  fi
  key=$slot-$try-$(date +%s)
  "$@" >"$DEVICEFARM_LOG_DIR/running.txt" 2>&1 </dev/null
  status=$?
  mv "$DEVICEFARM_LOG_DIR/running.txt" "$DEVICEFARM_LOG_DIR/lap-$key.txt"
  awk -v key="$key" '{ print "coldlap-lap " key "|" $0 } END { print "coldlap-end " key "|" }' \
    "$DEVICEFARM_LOG_DIR/lap-$key.txt"
  # 3 says that the lap ran hot or off its clock. Here another try costs no second set-up.
  [ $status = 3 ] || exit $status
done
