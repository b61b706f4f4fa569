# Runs the pass that PASS names. protocol.ts describes the pod's variables and its exit statuses.
# The exit status and the file RESULT are the outcome of a pass. What it prints is only for people.
#
# A name in lower case is local to its function. A name in capitals is a constant, a variable of the pod, or one of
# these, which change during a pass:
#
#   KEEPS_CTIME          "yes" if both file systems show every change of a file in its inode number or its ctime
#   DISTRUST             why the final pass must compare every file by checksum; empty if the record can be trusted
#   LACKING              which of owners, modes and case the new volume does not keep
#   LEAVE_OUT            rsync's options for the metadata that is not copied
#   SKIP_SNAPSHOTS       "yes" if .snapshot is a file server's own, and holds no data on either volume
#   SKIP_LOST_AND_FOUND  "yes" if lost+found holds no data on either volume, and "unread" if the old one's only seems so
#   SUMMARY              what the latest verification compared, as the line for RESULT

. "$WORK/volume.sh"
. "$WORK/network.sh"
. "$WORK/link.sh"
. "$WORK/metadata.sh"
. "$WORK/transfer.sh"
. "$WORK/batches.sh"
. "$WORK/record.sh"
. "$WORK/patch.sh"
. "$WORK/estimate.sh"
. "$WORK/verify.sh"
. "$WORK/passes.sh"
. "$WORK/copy-passes.sh"
. "$WORK/watchdog.sh"

# Ends the pass with the exit status $1 and the message $2.
fail() {
  echo "$2" >&2
  exit "$1"
}

progress() {
  echo "$PROGRESS_PREFIX $1"
}

run_pass() {
  case $PASS in
    trial) trial_pass ;;
    first) first_pass ;;
    final) final_pass ;;
    look) look_pass ;;
    live) live_pass ;;
    empty) empty_pass ;;
    send) check_source_opens && serve_source ;;
    receive) await_sessions ;;
    *) fail 2 "no such pass" ;;
  esac
}

# As a container's first process, the shell receives a signal only if it has a trap for it. A trap does not run while
# a command is in the foreground, so the pass runs in the background.
trap 'exit 143' TERM
[ -z "${LINK:-}" ] || open_to_plugin
trap 'exit "$EXIT_STALLED"' USR1
run_pass &
worker=$!
# "send" and "receive" wait to be asked, for as long as it takes.
watchdog=''
if [ "$PASS" != send ] && [ "$PASS" != receive ] && [ -n "${STALL_SECONDS:-}" ]; then
  echo "$worker" >>"$WORK/watched"
  watch_progress &
  watchdog=$!
fi
wait "$worker"
status=$?
[ -z "$watchdog" ] || kill "$watchdog" 2>/dev/null
[ "$status" = 0 ] || report_causes
exit "$status"
