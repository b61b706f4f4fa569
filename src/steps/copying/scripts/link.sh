# Lets the plugin run commands in this pod, by exec. session.sh is where each of them starts.

# Ends the pod once no session has begun for LEASE_SECONDS, or at most twice that. The pod would otherwise keep its
# volume mounted for ever after the plugin has died.
watch_lease() {
  while : >"$WORK/expired" && sleep "$LEASE_SECONDS"; do
    [ ! -e "$WORK/expired" ] || kill -USR2 $$
  done
}

open_to_plugin() {
  trap 'exit "$EXIT_DROPPED"' USR2
  echo $$ >"$WORK/pid" && mkfifo "$WORK/calls" || exit
  # While this descriptor is open, the FIFO keeps a call until a session reads it.
  exec 9<>"$WORK/calls"
  watch_lease >/dev/null 2>&1 &
  # A session has the container's variables but not this shell's, so it finds the scripts by this link.
  ln -s "$WORK" "${TMPDIR:-/tmp}/$LINK" || exit
}

# This is all that a pod does whose work is done by sessions.
await_sessions() {
  exec sleep 2147483647 >/dev/null 2>&1
}
