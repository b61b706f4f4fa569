# Copies files from the old volume to the new one with rsync.

# These are rsync's exit statuses.
RSYNC_IO_ERROR=11
RSYNC_INCOMPLETE=23
RSYNC_VANISHED=24

LIVE_ATTEMPTS=3
# These are the error numbers that rsync meets when a file is deleted, replaced or cut short under it:
# ENOENT, ENXIO, ENOTDIR, EISDIR, ELOOP, ENODATA and ESTALE.
CHANGE_ERRORS='2|6|20|21|40|61|116'

flush() {
  sync -f "$TARGET" || fail "$RSYNC_IO_ERROR" "the copy could not be flushed to the new volume"
}

note_causes_in() {
  awk -f "$WORK/causes.awk" "$1" | uniq >>"$WORK/causes"
}

# Runs rsync for files and all their metadata, except for what LEAVE_OUT names. The arguments are further options.
#
# - --xattrs is given twice. Given once, it neither copies nor compares user.rsync.%*, the attributes in which
#   rsync --fake-super keeps owners and modes.
# - The filters start with a slash, which anchors them, because the name of an attribute may have a slash in it.
rsync_all() {
  # shellcheck disable=SC2086 # LEAVE_OUT is a list of options.
  rsync_volumes --archive --hard-links --acls --xattrs --xattrs --sparse --numeric-ids \
    --no-human-readable --filter='-x /system.**' --filter='-x /security.selinux' ${LEAVE_OUT:-} "$@"
}

# A user other than root does not own it. Nor need the one owner of a share.
owns_top_folder() {
  [ -z "$AS_OWNER" ] && ! lacks owners
}

# Copies files. The arguments are further options for rsync.
transfer() {
  local errors status
  errors=$(mktemp "$WORK/errors.XXXXXX") || return
  # With --inplace, a large file that has changed does not need room twice.
  rsync_all --inplace "$@" 2>"$errors"
  status=$?
  # Without root's rights, rsync before 3.5 cannot write to a read-only copy. It can replace one.
  if [ "$status" = "$RSYNC_INCOMPLETE" ] && grep -a -q ' open ".*" failed: .* (13)$' "$errors"; then
    rsync_all "$@" 2>"$errors"
    status=$?
  fi
  if ! owns_top_folder && [ "$status" = "$RSYNC_INCOMPLETE" ]; then
    # The top folder of a new volume belongs to root, so another user cannot give it the old one's mode and time.
    # The transfer has succeeded if rsync complains of nothing else.
    grep -a -v -F -e "\"$TARGET/.\"" -e '(., ACL_TYPE' -e 'rsync error: some files' "$errors" >"$errors.rest" ||
      status=0
    mv "$errors.rest" "$errors" || status=$RSYNC_INCOMPLETE
  fi
  cat "$errors" >&2
  [ "$status" = 0 ] || note_causes_in "$errors"
  rm "$errors"
  return "$status"
}

# Sets SKIP_LOST_AND_FOUND. An empty lost+found belongs to its file system, but one with recovered files is data.
settle_lost_and_found() {
  local of_source of_target
  # If the old volume gives no answer, its lost+found may hold data.
  of_source=$(ask_source lost_and_found | grep . || echo used)
  # Some programs, such as Kafka, refuse to start beside a folder that they do not know.
  if [ "$of_source" = absent ]; then rmdir "$TARGET/lost+found" 2>/dev/null; fi
  of_target=$(at_target lost_and_found)
  case "$of_source $of_target" in
    *used*) SKIP_LOST_AND_FOUND='' ;;
    unread*) SKIP_LOST_AND_FOUND=unread ;;
    *) SKIP_LOST_AND_FOUND=yes ;;
  esac
}

# Sets SKIP_SNAPSHOTS. If the old volume has a .snapshot that is data, rsync fails on the server's in the new one.
settle_snapshot_folder() {
  case "$(ask_source snapshot_folder) $(at_target snapshot_folder)" in
    "server "* | "absent server") SKIP_SNAPSHOTS=yes ;;
    *) SKIP_SNAPSHOTS='' ;;
  esac
}

# Transfers the whole volume, and deletes what only the new volume has, except for the record.
mirror() {
  if [ -n "$SKIP_LOST_AND_FOUND" ]; then set -- --exclude=/lost+found "$@"; fi
  if [ -n "${SKIP_SNAPSHOTS:-}" ]; then set -- --exclude=/.snapshot "$@"; fi
  # --delete-before would hold the list of all files in memory.
  transfer --delete-during --exclude="/$RECORD" "$@"
}

# Mirrors the volume, and keeps rsync's progress in the file "meter" and its errors in "complaints".
metered_mirror() {
  set -- --info=progress2 "$@"
  # Times are compared to the nanosecond only on file systems that are known to keep them so exactly.
  if [ -n "$KEEPS_CTIME" ]; then set -- "$@" --modify-window=-1; fi
  mirror "$@" >>"$WORK/meter" 2>"$WORK/complaints"
}

# Prints the latest byte count in the file $1, which holds rsync's progress, or $2 if it has none.
last_count() {
  tail -c 300 "$1" 2>/dev/null | tr '\r' '\n' | awk -v bytes="$2" -f "$WORK/bytes-copied.awk"
}

# $1 is the previous count. The file is emptied, since it gets a line for every file.
bytes_mirrored() {
  last_count "$WORK/meter" "$1"
  : >"$WORK/meter"
}

# Reports once a second how many of $1 bytes are copied, which the command $2 tells from the previous count. rsync's
# own line for every file would flood the log.
report_meter() {
  local total="$1" count="$2" bytes=0 began
  go_unwatched
  began=$(date +%s)
  while sleep 1 >/dev/null 2>&1; do
    # The watchdog has something more useful to say.
    [ ! -e "$WORK/idle" ] || continue
    bytes=$("$count" "$bytes")
    progress "$bytes of $total in $(($(date +%s) - began))"
  done
}

stop_meter() {
  kill "$1"
  wait "$1" 2>/dev/null
}

# Mirrors the volume and reports the progress. The arguments are further options for rsync. Returns its exit status.
copy() {
  local amount='0 0' began reporter status
  # Measuring takes a walk of both trees. That is worth it only for a long copy, which is one without a record.
  if [ ! -s "$WORK/record" ]; then
    amount=$(mirror --dry-run --stats "$@" 2>/dev/null | awk -f "$WORK/bytes-to-copy.awk")
  fi
  progress "0 of ${amount% *} in 0"
  report_meter "${amount% *}" bytes_mirrored &
  reporter=$!

  began=$(now_ms)
  metered_mirror "$@"
  status=$?
  if [ "$status" = "$RSYNC_IO_ERROR" ]; then
    # The new volume may be full only because of files that are yet to be deleted. So delete them, and try again.
    remove_record
    mirror --existing --ignore-existing >/dev/null 2>&1
    metered_mirror "$@"
    status=$?
  fi
  if [ "$amount" != '0 0' ]; then note_timing copy "$began" "${amount% *}" "${amount#* }"; fi

  stop_meter "$reporter"
  tail -n 8 "$WORK/complaints" >&2
  return "$status"
}

# rsync passes over a special file that it is to leave out, and so keeps what an earlier pass has copied to that name.
# This runs after a copy, when the folders above those names are the same on both volumes.
remove_replaced() {
  may_lose special-files || return 0
  ask_source list_special_files >"$WORK/special"
  [ ! -s "$WORK/special" ] || at_target xargs -0 rm -rf <"$WORK/special"
}

# rsync gives the same checksum to every file that it cannot open, so such a file could pass a comparison unread.
check_readable() {
  local unreadable
  [ -n "$AS_OWNER" ] || lacks owners || return 0
  unreadable=$(at_target walk -type f ! -perm -400 -print | head -n 5)
  [ -z "$unreadable" ] || fail "$RSYNC_INCOMPLETE" "the owner may not read: $unreadable"
}

# Succeeds if the latest copy met an error that changing files do not explain, such as an unreadable file or a full
# disk. rsync ends the line of each failed system call with the error's number.
has_lasting_error() {
  # EINVAL is explained only for a symbolic link that has been replaced by another kind of file.
  grep -a -E ' \([0-9]+\)$' "$WORK/complaints" |
    grep -a -q -v -E -e " \(($CHANGE_ERRORS)\)\$" -e 'readlink.* \(22\)$'
}

# Copies while the application runs. A file that changes meanwhile is no error, though its copy may be torn: it gets
# no entry in the record until its checksums match, so the final pass compares it. Any other error would fail the final
# pass too, so it ends this pass unless it goes away.
copy_live() {
  local attempt=1 status
  patch_large_files
  # A patched file may have changed again already, and would then be copied whole.
  patched_patterns >"$WORK/excluded"
  while true; do
    copy --exclude-from="$WORK/excluded"
    status=$?
    case $status in
      0 | "$RSYNC_VANISHED") break ;;
      "$RSYNC_INCOMPLETE") has_lasting_error || break ;;
    esac
    [ "$attempt" -lt "$LIVE_ATTEMPTS" ] || exit "$status"
    attempt=$((attempt + 1))
  done
  check_readable
}
