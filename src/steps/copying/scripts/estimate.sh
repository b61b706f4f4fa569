# Times the work of the first pass, and estimates from that how long the final pass will take.
#
# Each line of the file "timings" has a kind of work, milliseconds, bytes and files. It is kept beside the record,
# because a repeated first pass may have too little to do to measure anything. estimate.awk lists the kinds.

# Notes that work of the kind $1 began at $2, a value of now_ms, and has just ended. $3 and $4 are its bytes and files.
note_timing() {
  echo "$1 $(($(now_ms) - $2)) ${3:-0} ${4:-0}" >>"$WORK/timings"
}

# Runs a command, and notes its time as work of the kind $1.
timed() {
  local kind="$1" timed_from status
  shift
  timed_from=$(now_ms)
  "$@"
  status=$?
  note_timing "$kind" "$timed_from"
  return "$status"
}

load_timings() {
  cat "$TARGET/$RECORD/timings" >>"$WORK/timings" 2>/dev/null || echo "began $(ask_source date +%s)" >>"$WORK/timings"
}

save_timings() {
  { mkdir -p "$TARGET/$RECORD" &&
    grep -E '^(began|copy|compare|patch) ' "$WORK/timings" >"$TARGET/$RECORD/timings"; } 2>/dev/null
}

# What the first pass read may have come from the page cache, which the final pass will find empty. So this measures
# the disks themselves, on the largest file.
probe_disks() {
  awk -F "$SEP" -v least="$LITTLE_BYTES" -f "$WORK/largest.awk" "$WORK/files" >"$WORK/largest"
  [ -s "$WORK/largest" ] || return 0
  at_source time_direct_read read-source <"$WORK/largest" >>"$WORK/timings"
  at_target time_direct_read read-target <"$WORK/largest" >>"$WORK/timings"
}

write_estimate() {
  timed list list_both
  timed walk mirror --dry-run >/dev/null 2>&1
  probe_disks
  comm -23 "$WORK/files" "$WORK/record" >"$WORK/unverified"
  comm -12 "$WORK/files" "$WORK/record" |
    awk -F "$SEP" -v now="$(ask_source date +%s)" -v distrust="$DISTRUST" -v large="$LARGE_BYTES" \
      -v little="$LITTLE_BYTES" -f "$WORK/estimate.awk" "$WORK/timings" "$WORK/unverified" - >"$RESULT"
}
