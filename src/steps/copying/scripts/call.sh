# Usage: sh call.sh HOST COMMAND...
#
# Runs a command in the sender's pod, as ssh would, so rsync can use this script as its remote shell. The request is
# the command on one line, followed by stdin. answer.sh is the other end.

# The tunnel leads to only one host.
shift
[ -z "${LINK:-}" ] || exec sh "$WORK/relay-call.sh" "$@"

# rsync waits for this script to end, so it must end when the answer does, even if stdin is still open. The request
# therefore goes through a FIFO, from a background job that the shell does not wait for.
mkfifo "$WORK/request.$$" && exec 3<&0 || exit
{
  printf '%s\n' "$*"
  # BusyBox's cat would read rsync's socket with sendfile, which locks the FIFO against its reader while it waits.
  exec dd bs=65536 2>/dev/null
} <&3 >"$WORK/request.$$" &

# The answer goes through a pipe, because stunnel would only half close a socket.
stunnel "$WORK/tunnel" <"$WORK/request.$$" 3<&- 2>"$WORK/refusal" | cat
