# The passes that only the command "copy" runs.

# Fails if a claim of the user's holds data. Unlike the trial, it writes nothing.
look_pass() {
  ls -A "$TARGET" >"$WORK/listing" || fail "$EXIT_NOT_EMPTY" "it cannot be read, so it may hold data"
  target_is_empty || fail "$EXIT_NOT_EMPTY" "$(head -n 5 "$WORK/listing")"
}

# Copies a volume that stays in use, and counts the files that are the same afterwards. The others have changed.
live_pass() {
  local status files changed bytes
  prepare
  copy_live
  progress verifying
  mirror --dry-run --itemize-changes --stats --checksum >"$WORK/report" 2>"$WORK/complaints"
  status=$?
  case $status in
    0 | "$RSYNC_VANISHED") ;;
    "$RSYNC_INCOMPLETE") if has_lasting_error; then fail "$status" "$(tail -n 8 "$WORK/complaints")"; fi ;;
    *) fail "$status" "$(tail -n 8 "$WORK/complaints")" ;;
  esac
  files=$(files_in_report)
  bytes=$(bytes_in_report)
  changed=$(grep -a -c '^>f' "$WORK/report")
  # shellcheck disable=SC2034 # write_result reads it.
  SUMMARY="live $((files - changed)) $files - $bytes $bytes"
  remove_record
  flush
  write_result
}

# Takes an unfinished copy off a volume that was empty before it.
empty_pass() {
  # Only root can delete from a folder that nobody may write to.
  find "${TARGET:?}/" -mindepth 1 -type d ! -perm -700 -exec chmod u+rwx {} \;
  find "$TARGET/" -mindepth 1 ! -path "$TARGET/lost+found" -delete || exit
  flush
}
