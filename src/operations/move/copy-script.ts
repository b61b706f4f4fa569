import { COPY_EXIT, PROGRESS_PREFIX } from '../../steps/shared/copy-protocol.ts';

/**
 * What the copy pod runs, in POSIX sh. All that varies comes in variables: PASS, SOURCE, TARGET and, where the
 * new volume is the smaller, ROOM_KB. Its exit status is the result; its output is only for people.
 */
export const COPY_SCRIPT = String.raw`set -u
export LC_ALL=C
TRIAL=.kubectl-storage-trial

fail() { echo "$2" >&2; exit "$1"; }

is_empty() {
  [ -z "$(find "$1/" -mindepth 1 ! -path "$1/lost+found" ! -path "$1/$TRIAL" | head -n 1)" ]
}

trial() {
  abilities=$(rsync --version) || fail ${COPY_EXIT.noTool} "rsync does not run"
  case $abilities in *"no ACLs"* | *"no xattrs"*) fail ${COPY_EXIT.noTool} "$abilities" ;; esac
  is_empty "$TARGET" || fail ${COPY_EXIT.notEmpty} "$(ls -A "$TARGET" | head -n 5)"
  file=$TARGET/$TRIAL
  kept=$(touch "$file" && chown 1234:5678 "$file" && chmod 640 "$file" && stat -c '%u:%g %a' "$file")
  rm -f "$file"
  [ "$kept" = '1234:5678 640' ] || fail ${COPY_EXIT.noOwners} "a test file did not become 1234:5678, mode 640"
}

# In place, so that a large file that has changed does not need room twice.
mirror() {
  # An empty lost+found belongs to its file system. One with recovered files in it is data.
  [ -n "$(ls -A "$SOURCE/lost+found" 2>/dev/null)" ] || set -- --exclude=/lost+found "$@"
  rsync --archive --hard-links --acls --xattrs --sparse --inplace --numeric-ids --delete-before \
    --filter='-x system.*' --filter='-x security.selinux' --no-human-readable "$@" "$SOURCE/" "$TARGET/"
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
  total=$(mirror --dry-run --stats 2>/dev/null | awk '/^Total transferred file size/ { print $5 }')
  echo "${PROGRESS_PREFIX} 0 of $total in 0"
  sample "$total" &
  sampler=$!
  mirror --info=progress2 >>"$work/meter" 2>"$work/errors"
  status=$?
  kill "$sampler"
  wait "$sampler" 2>/dev/null
  tail -n 8 "$work/errors" >&2
  return "$status"
}

check_room() {
  [ -n "$ROOM_KB" ] || return 0
  used=$(du -sk "$SOURCE/" 2>/dev/null | cut -f 1)
  [ "$used" -le "$ROOM_KB" ] || fail ${COPY_EXIT.tooSmall} "the data takes $used KiB, and the new volume has $ROOM_KB"
}

first() {
  check_room
  # Under a running application files vanish (24), or shrink as they are read (23). An unreadable one stays so.
  copy || copy || copy
  case $? in 0 | 24) sync -f "$TARGET" ;; *) exit "$status" ;; esac
}

links_in() {
  find "$1/" ! -type d -links +1 -exec stat -c %h {} + | awk '{ n += $1 } END { printf "%.0f\n", n }'
}

# rsync makes the links that the source has, but does not part files that the source has parted.
has_extra_links() {
  links=$(links_in "$TARGET")
  [ "$links" -gt 0 ] && [ "$links" -gt "$(links_in "$SOURCE")" ]
}

verify() {
  echo "${PROGRESS_PREFIX} verifying"
  sync -f "$TARGET" &
  flush=$!
  mirror --dry-run --checksum --itemize-changes >"$work/differences" || exit
  wait "$flush" || fail 11 "the copy could not be flushed to the new volume"
  if has_extra_links; then echo "files are hard links of each other only in the copy" >>"$work/differences"; fi
  [ ! -s "$work/differences" ]
}

final() {
  check_room
  if is_empty "$SOURCE" && ! is_empty "$TARGET"; then fail ${COPY_EXIT.emptied} "nothing was copied"; fi
  copy || exit
  verify && return
  # A file can change and keep its size and time, which is all that the copy looked at.
  echo "${PROGRESS_PREFIX} repairing"
  if has_extra_links; then
    find "$TARGET/" ! -type d -links +1 -print0 >"$work/linked" && xargs -0 rm -f <"$work/linked"
  fi
  mirror --checksum || exit
  verify || fail ${COPY_EXIT.differs} "$(head -n 8 "$work/differences")"
}

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
# As a container's first process, the shell hears a signal only through a trap, and only while it waits.
trap 'exit 143' TERM
case $PASS in trial) trial ;; first) first ;; final) final ;; *) fail 2 "no such pass" ;; esac &
wait $!
`;
