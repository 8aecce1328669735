# One lap on an iPhone: put a program into the Benchmark app, wait for a cool phone, launch its tests.
# It runs on a Mac, on a desk or in Device Farm, so it keeps to bash 3.2. `launch.py` gives it its
# variables and reads what it prints.
set -u

say() { echo "coldlap: $*"; }
fault() {
  say "fault $*"
  exit 1
}

# macOS has no `timeout`. The alarm outlives the exec, and ends the command with status 142.
within() { perl -e 'alarm shift; exec @ARGV or exit 127' "$@"; }
nap() { perl -e 'select undef, undef, undef, shift' "$1"; }

# Prints the battery's state on one line, and sets `centi_c` if that has a believable temperature.
read_battery() {
  battery=$(within 60 pymobiledevice3 diagnostics battery single --udid "$UDID" 2>/dev/null | tr -d '\n')
  centi_c=$(echo "$battery" | sed -n 's/.*"Temperature": *\([1-7][0-9][0-9][0-9]\)[,}].*/\1/p')
  say "$1 $(echo "$battery" | grep -oE '"(Temperature|IsCharging|CurrentCapacity)": *[0-9a-z]+' | tr '\n' ,)"
}

place() {
  cp "$1" "$data/$3" && chmod u+w "$data/$3" || fault "$3 could not be copied into the app."
  [ "$(shasum -a 256 <"$data/$3" | cut -c1-64)" = "$2" ] || fault "$3 does not match its checksum."
}

stage() {
  products=Release-iphoneos
  if grep -aq Debug-iphoneos "$XCTESTRUN"; then products=Debug-iphoneos; fi
  rm -rf "$WORK" && mkdir -p "$WORK/$products" && cp "$XCTESTRUN" "$WORK/tests.xctestrun"
  if [ -d "$APP" ]; then
    cp -R "$APP" "$WORK/$products/"
  else
    unzip -q "$APP" 'Payload/*' -d "$WORK" && mv "$WORK"/Payload/*.app "$WORK/$products/"
  fi || fault "The app could not be unpacked."
  app=$(echo "$WORK/$products"/*.app)
  data=$app/aatp/data
  # The app makes tests of every program that it finds.
  find "$app" \( -name '*.pte' -o -name 'tokenizer.*' \) -type f -delete
  mkdir -p "$data"
  place "$PROGRAM" "$PROGRAM_SHA256" "$PROGRAM_NAME"
  if [ -n "${LIMIT:-}" ]; then # launch.py says why.
    perl -e 'open F, "+<", shift and seek F, shift, 0 and print F pack "q<", shift or exit 1' \
      "$data/$PROGRAM_NAME" "$LIMIT_OFFSET" "$LIMIT" || fault "The app's copy could not be written."
  fi
  if [ -n "$TOKENIZER" ]; then place "$TOKENIZER" "$TOKENIZER_SHA256" "$TOKENIZER_NAME"; fi
  if [ -n "$SIGN" ]; then
    within 300 codesign --force --sign "$SIGN" --preserve-metadata=identifier,entitlements,flags "$app" ||
      fault "The app could not be signed as '$SIGN'. Set signing_identity in the pool's file."
  fi
  touch "$WORK/staged"
}

gate() {
  began=$SECONDS
  while read_battery before && [ -n "$centi_c" ] && [ "$centi_c" -gt "$MAX_CENTI_C" ]; do
    if [ $((SECONDS - began)) -ge "$MAX_WAIT_S" ]; then
      say "hot $centi_c"
      exit 1
    fi
    nap "$POLL_S"
  done
  if [ -z "$centi_c" ]; then
    say "blind"
    nap "$REST_S"
  fi
  say "waited $((SECONDS - began))"
}

[ -e "$WORK/staged" ] || stage
if [ -n "${LIMIT:-}" ]; then say "lowered"; fi
within 60 xcrun devicectl device info details --device "$UDID" --json-output "$WORK/phone.json" >/dev/null 2>&1 &&
  awk '{ print "coldlap: detail " $0 }' "$WORK/phone.json"
gate
say "start $(date +%s)"
NSUnbufferedIO=YES within "$TIMEOUT_S" xcodebuild test-without-building -destination "id=$UDID" \
  -xctestrun "$WORK/tests.xctestrun" -derivedDataPath "$WORK/derived" >"$WORK/log" 2>&1
say "status $?"
say "end $(date +%s)"
read_battery after
cat "$WORK/log"
rm -rf "$WORK/derived"
# The app also tries `forward` on a language model. That may fail, and is not what is measured.
grep -q "test_${METHOD}_.*' passed" "$WORK/log" && ! grep -q "test_load_.*' failed" "$WORK/log"
