# Usage: sh relay-call.sh COMMAND...
#
# Does the work of call.sh where the plugin carries the bytes. Its other ends are accept_call and answer_call in
# session.sh. The first line of a request says how it ends:
#
# - "stream" is for rsync, which talks in both directions, and itself notices a conversation that is cut short.
# - A number is the length of the request. The answer then has its length too, and is printed only if it is whole.
. "$WORK/bytes.sh"
call=$(mktemp "$WORK/call.XXXXXX") || exit
trap 'rm -f "$call" "$call.request" "$call.answer"' EXIT
mkfifo "$call.request" "$call.answer" && printf '%s\n' "$call" >"$WORK/calls" || exit
exec 3<&0 4>"$call.request" 5<"$call.answer"

if [ "$1" = rsync ]; then
  # As in call.sh, this script must end when the answer does, even if stdin is still open.
  (printf 'stream\n%s\n' "$*" && pass_on) <&3 >&4 2>/dev/null 5<&- &
  pass_on <&5
elif { printf '%s\n' "$*" && pass_on; } >"$call" && send_file "$call" >&4 &&
  read -r length <&5 && receive_file "$length" "$call" <&5; then
  pass_on <"$call"
else
  # The pass could go on without an answer, but only by the slow way of trusting nothing.
  kill -USR2 "$(cat "$WORK/pid")"
  exit 1
fi
