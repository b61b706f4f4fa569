import { NETWORK_SCRIPT } from './network-script.ts';
import { COPY_EXIT, PROGRESS_PREFIX } from './protocol.ts';
import { RECORD_SCRIPT } from './record-script.ts';
import { VOLUME_SCRIPT } from './volume-script.ts';

/** So little is compared in a moment, and is not worth another round. */
const LITTLE_BYTES = 16 * 2 ** 20;
const MAX_ROUNDS = 10;

/**
 * What the copy pods run, in POSIX sh with BusyBox's or GNU's tools. All that varies comes in the variables of
 * protocol.ts.
 * Its exit status and the file RESULT are the result; its output is only for people.
 */
export const COPY_SCRIPT = String.raw`set -u
export LC_ALL=C TZ=UTC
work=$(mktemp -d) || exit
export work
trap 'rm -rf "$work"' EXIT
cat >"$work/volume.sh" <<'VOLUME'
${VOLUME_SCRIPT}
VOLUME
. "$work/volume.sh"
${NETWORK_SCRIPT}
${RECORD_SCRIPT}
fail() { echo "$2" >&2; exit "$1"; }

flush() { sync -f "$TARGET" || fail 11 "the copy could not be flushed to the new volume"; }

trial() {
  abilities=$(rsync --version) || fail ${COPY_EXIT.noTool} "rsync does not run"
  case $abilities in *"no ACLs"* | *"no xattrs"*) fail ${COPY_EXIT.noTool} "$abilities" ;; esac
  for tool in awk comm dd find split sha256sum xargs; do
    command -v "$tool" >/dev/null || fail ${COPY_EXIT.noTool} "$tool is not installed"
  done
  [ -z "$(at_target first_entry)" ] || fail ${COPY_EXIT.notEmpty} "$(ls -A "$TARGET" | head -n 5)"
  file=$TARGET/$TRIAL owner=1234:5678
  [ -z "$AS_OWNER" ] || owner=$(id -u):$(id -g)
  kept=$(touch "$file" && chown "$owner" "$file" && chmod 640 "$file" && stat -c '%u:%g %a' "$file")
  rm -f "$file"
  [ "$kept" = "$owner 640" ] || fail ${COPY_EXIT.noOwners} "a test file did not become $owner, mode 640"
  connect
}

# In place, so that a large file that has changed does not need room twice.
# Given only once, --xattrs neither copies nor compares user.rsync.%*, where rsync --fake-super keeps owners and modes.
# The rules are anchored, since the name of an attribute may have a slash in it.
transfer() {
  errors=$(mktemp "$work/errors.XXXXXX") || return
  rsync --archive --hard-links --acls --xattrs --xattrs --sparse --inplace --numeric-ids --no-human-readable \
    --blocking-io --filter='-x /system.**' --filter='-x /security.selinux' "$@" "$from" "$TARGET/" 2>"$errors"
  status=$?
  # The top folder of a new volume belongs to root, so another user cannot give it the old one's mode and time.
  if [ -n "$AS_OWNER" ] && [ "$status" = 23 ]; then
    grep -v -F -e "\"$TARGET/.\"" -e '(., ACL_TYPE' -e 'rsync error: some files' "$errors" >&2 || status=0
  else cat "$errors" >&2; fi
  rm "$errors"
  return "$status"
}

# --delete-before would hold the list of all files in memory.
mirror() {
  # An empty lost+found belongs to its file system. One with recovered files in it is data.
  case $lost_and_found in *used*) ;; *) set -- --exclude=/lost+found "$@" ;; esac
  transfer --delete-during --exclude="/$RECORD" "$@"
}

# rsync prints a line for every file, which would flood the log.
sample() {
  began=$(date +%s)
  bytes=0
  while sleep 1 >/dev/null 2>&1; do
    bytes=$(tail -c 300 "$work/meter" | tr '\r' '\n' | awk -v n="$bytes" '$2 ~ /%$/ { n = $1 } END { print n }')
    : >"$work/meter"
    echo "${PROGRESS_PREFIX} $bytes of $1 in $(($(date +%s) - began))"
  done
}

copy() {
  total=0
  # Measuring takes a walk of both trees, which is worth it only for a long copy.
  [ -s "$work/record" ] || total=$(mirror --dry-run --stats 2>/dev/null | awk '/^Total transferred file size/ { n = $5 } END { print n ? n : 0 }')
  echo "${PROGRESS_PREFIX} 0 of $total in 0"
  sample "$total" &
  sampler=$!
  mirror --info=progress2 $exact_times >>"$work/meter" 2>"$work/complaints"
  copied=$?
  if [ "$copied" = 11 ]; then
    # The volume may be full only of files that are yet to be deleted.
    remove_record
    mirror --existing --ignore-existing >/dev/null 2>&1
    mirror --info=progress2 $exact_times >>"$work/meter" 2>"$work/complaints"
    copied=$?
  fi
  kill "$sampler"
  wait "$sampler" 2>/dev/null
  tail -n 8 "$work/complaints" >&2
  return "$copied"
}

# Sets "distrust" to why every file must be compared in the downtime, if so.
prepare() {
  connect
  if [ -n "$ROOM_KB" ] && [ -z "$(at_target first_entry)" ]; then
    used=$(ask_source used_kb)
    [ "$used" -le "$ROOM_KB" ] || fail ${COPY_EXIT.tooSmall} "the data takes $used KiB, and the new volume has $ROOM_KB"
  fi
  lost_and_found=$(ask_source lost_and_found | grep . || echo used)
  # Some programs, such as Kafka, refuse to start beside a folder that they do not know.
  [ "$lost_and_found" != absent ] || rmdir "$TARGET/lost+found" 2>/dev/null
  lost_and_found="$lost_and_found $(at_target lost_and_found)"
  distrust= exact_times=--modify-window=-1
  [ "$(ask_source keeps_ctime)$(at_target keeps_ctime)" = yesyes ] || distrust=file-system exact_times=
  [ "$VERIFY" != full ] || distrust=asked
  load_record
}

# rsync gives every file that it cannot open the same checksum.
check_readable() {
  [ -n "$AS_OWNER" ] || return 0
  closed=$(find "$TARGET/" -type f ! -perm -400 2>/dev/null | head -n 5)
  [ -z "$closed" ] || fail 23 "the owner may not read: $closed"
}

copy_live() {
  # Under a running application files vanish (24), or shrink as they are read (23). An unreadable one stays so.
  copy || [ $? = 24 ] || copy || [ $? = 24 ] || copy || [ $? = 24 ] || exit "$copied"
  check_readable
}

first() {
  prepare
  round=0 before=
  while copy_live && [ -z "$distrust" ]; do
    sync -f "$TARGET" &
    listed=$(ask_source date +%s)
    list_both
    [ -n "$listed" ] && [ "$(ask_source clean_pages)" = yes ] || break
    find_unverified
    : >"$work/proved"
    each_batch prove || exit
    save_record
    round=$((round + 1))
    [ "$weight" -gt ${LITTLE_BYTES} ] && [ "$round" -lt ${MAX_ROUNDS} ] || break
    [ -z "$before" ] || [ "$weight" -lt $((before / 10 * 8)) ] || break
    before=$weight
    # Files that were too new for the record are old enough after two seconds.
    find_unverified
    [ "$weight" -le ${LITTLE_BYTES} ] || sleep 2
  done
  flush
}

# rsync makes the links that the source has, but does not part files that the source has parted.
has_extra_links() {
  links=$(at_target count_links)
  [ "$links" != 0 ] && ! [ "$links" -le "$(ask_source count_links)" ]
}

# Compares the names and metadata of all files, and with --checksum their bytes too. Sets "files" to their number.
compare_trees() {
  mirror --dry-run --itemize-changes --stats "$@" >"$work/report" || exit
  sed '/^$/,$d' "$work/report" | awk -v top="$AS_OWNER" '!(top && substr($0, 13) == "./")' >>"$work/differences"
  files=$(sed -n 's/^Number of files:.*reg: \([0-9]*\).*/\1/p' "$work/report" | grep . || echo 0)
}

compare_batch() { on_names "$1" compare >>"$work/differences"; }
repair_batch() { on_names "$1" transfer --checksum; }

compare_changed() {
  compare_trees
  list_both
  # rsync has counted the files too, so none can be missing from the list unnoticed.
  [ "$(wc -l <"$work/files")" -eq "$files" ] || { distrust=listing; return; }
  digest=$(sha256sum <"$work/files" | cut -c 1-64)
  [ "$digest" != "$EARLIER" ] || grep -a "$SEP"'s ' "$work/files" >"$work/record"
  find_unverified
  each_batch compare_batch || exit
  result="changed $unverified $files $digest"
}

verify() {
  : >"$work/differences"
  flush &
  flushing=$!
  check_readable
  [ -n "$distrust" ] || compare_changed
  if [ -n "$distrust" ]; then
    echo "${PROGRESS_PREFIX} verifying"
    compare_trees --checksum
    result="$distrust $files $files"
  fi
  if has_extra_links; then echo "files are hard links of each other only in the copy" >>"$work/differences"; fi
  wait "$flushing" || exit
  [ ! -s "$work/differences" ]
}

# A file can change and keep its size and time, which is all that the copy looked at.
repair() {
  echo "${PROGRESS_PREFIX} repairing"
  if has_extra_links; then
    find "$TARGET/" ! -type d -links +1 -print0 >"$work/linked" && xargs -0 rm -f <"$work/linked"
  fi
  if [ -n "$distrust" ]; then mirror --checksum; else copy && each_batch repair_batch && copy; fi
}

final() {
  prepare
  if [ -z "$(ask_source first_entry)" ] && [ -n "$(at_target first_entry)" ]; then
    fail ${COPY_EXIT.emptied} "nothing was copied"
  fi
  copy || exit
  verify || { repair || exit; verify; } || fail ${COPY_EXIT.differs} "$(head -n 8 "$work/differences")"
  remove_record
  flush
  echo "$result" >"$RESULT"
}

# As a container's first process, the shell hears a signal only through a trap, and only while it waits.
trap 'exit 143' TERM
case $PASS in trial | first | final | send) "$PASS" ;; *) fail 2 "no such pass" ;; esac &
wait $!
`;
