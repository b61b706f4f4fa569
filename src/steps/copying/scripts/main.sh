# Runs the pass that PASS names. protocol.ts describes the pod's variables and its exit statuses.
# The exit status and the file RESULT are the outcome of a pass. What it prints is only for people.
#
# A name in lower case is local to its function. A name in capitals is a constant, a variable of the pod, or one of
# these four, which change during a pass:
#
#   KEEPS_CTIME          "yes" if both file systems show every change of a file in its inode number or its ctime
#   DISTRUST             why the final pass must compare every file by checksum; empty if the record can be trusted
#   SKIP_LOST_AND_FOUND  "yes" if lost+found holds no data on either volume
#   SUMMARY              what the latest verification compared, as the line for RESULT

. "$WORK/volume.sh"
. "$WORK/network.sh"
. "$WORK/link.sh"
. "$WORK/transfer.sh"
. "$WORK/batches.sh"
. "$WORK/record.sh"
. "$WORK/patch.sh"
. "$WORK/estimate.sh"
. "$WORK/verify.sh"
. "$WORK/passes.sh"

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
    send) serve_source ;;
    receive) await_sessions ;;
    *) fail 2 "no such pass" ;;
  esac
}

# As a container's first process, the shell receives a signal only if it has a trap for it. A trap does not run while
# a command is in the foreground, so the pass runs in the background.
trap 'exit 143' TERM
[ -z "${LINK:-}" ] || open_to_plugin
run_pass &
wait $!
