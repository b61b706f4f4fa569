# Every command that the plugin runs in a pod starts here. Its arguments are a function and that function's own.
set -u
export LC_ALL=C TZ=UTC
. "$WORK/bytes.sh"
. "$WORK/volume.sh"
. "$WORK/archive.sh"

# Renews the pod's lease; see link.sh.
rm -f "$WORK/expired"

# The plugin takes a silent connection for dead, and a load balancer may close it. A session on a volume falls silent
# if it does no work for STALL_SECONDS, as on a mount that hangs. A pass has its own watchdog for that.
beat() {
  local idle=0 before='' now
  while sleep 10 2>/dev/null; do
    if [ "$1" = in_volume ] && [ -r /proc/self/stat ]; then
      now=$(activity 2>/dev/null)
      if [ "$now" = "$before" ]; then idle=$((idle + 10)); else idle=0 before=$now; fi
    fi
    [ "$idle" -gt "${STALL_SECONDS:-$idle}" ] || echo >&2
  done
}

beat "$1" >/dev/null &
heartbeat=$!
trap 'kill "$heartbeat"' EXIT

# In the receiver: waits for the next call of relay-call.sh, prints its request, and hands it stdin as the answer.
accept_call() {
  local call
  IFS= read -r call <"$WORK/calls" || return
  exec 3<&0
  (exec >"$call.answer" 2>/dev/null && pass_on) <&3 &
  pass_on <"$call.request"
}

# In the sender: answers one request of relay-call.sh.
answer_call() {
  local length call="$WORK/call.$$"
  read -r length || return
  if [ "$length" = stream ]; then
    sh "$WORK/answer.sh"
  else
    receive_file "$length" "$call.request" || return
    sh "$WORK/answer.sh" <"$call.request" >"$call.answer"
    send_file "$call.answer"
    rm "$call.request" "$call.answer"
  fi
}

# Ends the pod with EXIT_DROPPED, unless its pass has ended already.
give_up() {
  kill -USR2 "$(cat "$WORK/pid")"
}

"$@"
