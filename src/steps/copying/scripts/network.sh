# Reaches the two volumes. If PEER is set, the old volume is in the sender's pod, which runs one command for each
# connection, as sshd would. Both pods prove in the TLS handshake that they have the key. If LINK is set too,
# the plugin is the connection, and neither pod listens; see relay-call.sh.

CONNECT_SECONDS=10
WEEK_SECONDS=604800

# Prints stunnel's options for the socket $1: "l" is the one that it accepts, and "r" the one that it connects.
# A checksum can take hours with nothing to send. Firewalls and NAT forget a connection that is silent for minutes, and
# the kernel's own keepalive starts only after two hours. A peer that is gone is noticed after five minutes.
keepalive() {
  printf "socket = $1:%s\n" SO_KEEPALIVE=yes TCP_KEEPIDLE=120 TCP_KEEPINTVL=30 TCP_KEEPCNT=6
}

# Writes stunnel's configuration to the file "tunnel". The arguments are the lines that differ between the two pods.
configure_tunnel() {
  command -v stunnel >/dev/null || fail "$EXIT_NO_TUNNEL" "stunnel is not installed"
  printf '%s\n' 'foreground = yes' 'syslog = no' 'debug = err' 'pid =' "$@" "PSKsecrets = $KEYS/key" \
    'sslVersionMin = TLSv1.3' 'ciphers = kPSK' 'TIMEOUTconnect = 5' \
    "TIMEOUTidle = $WEEK_SECONDS" "TIMEOUTclose = $WEEK_SECONDS" >"$WORK/tunnel"
}

# This is all that the sender's pod does, until it is deleted.
serve_source() {
  [ -z "${LINK:-}" ] || await_sessions
  configure_tunnel '[copy]' "accept = $ADDRESS:$SENDER_PORT" "$(keepalive l)" 'exec = /bin/sh' \
    "execArgs = sh $WORK/answer.sh"
  stunnel "$WORK/tunnel"
}

# Waits until the sender answers, if there is one.
connect() {
  local deadline
  [ -n "$PEER" ] || return 0
  [ -n "${LINK:-}" ] || configure_tunnel 'client = yes' "connect = $PEER:$SENDER_PORT" "$(keepalive r)"
  export RSYNC_RSH="sh '$WORK/call.sh'"
  deadline=$(($(date +%s) + CONNECT_SECONDS))
  until [ "$(ask_source echo yes)" = yes ]; do
    [ "$(date +%s)" -lt "$deadline" ] || fail "$EXIT_BLOCKED" "$(tail -n 2 "$WORK/refusal" 2>/dev/null)"
    sleep 0.1
  done
}

# Runs a command in the old volume. The sender's shell parses the words again, so they must be this script's own
# words. The names of files go through stdin.
at_source() {
  if [ -n "$PEER" ]; then
    sh "$WORK/call.sh" sender "$@"
  else
    (cd "$SOURCE" && "$@")
  fi
}

# Runs a command that needs no input in the old volume. call.sh would otherwise consume the caller's stdin.
ask_source() {
  at_source "$@" </dev/null
}

at_target() {
  (cd "$TARGET" && "$@")
}

# Runs rsync from the old volume to the new one. The arguments are its options.
rsync_volumes() {
  local from="$SOURCE/"
  if [ -n "$PEER" ]; then from=sender:./; fi
  rsync --blocking-io "$@" "$from" "$TARGET/"
}
