import { COPY_EXIT, SENDER_PORT } from './protocol.ts';

const CONNECT_SECONDS = 10;
const WEEK_SECONDS = 604_800;

/**
 * The part of the copy's script that reaches the old volume. If PEER is set, that is in the sender's pod, which runs
 * one command for each connection, as sshd would. Both ends prove in the TLS handshake that they have the key.
 */
export const NETWORK_SCRIPT = String.raw`
tunnel_settings() {
  command -v stunnel >/dev/null || fail ${COPY_EXIT.noTunnel} "stunnel is not installed"
  printf '%s\n' 'foreground = yes' 'syslog = no' 'debug = err' 'pid =' "$@" "PSKsecrets = $KEYS/key" \
    'sslVersionMin = TLSv1.3' 'ciphers = kPSK' 'TIMEOUTconnect = 5' \
    'TIMEOUTidle = ${WEEK_SECONDS}' 'TIMEOUTclose = ${WEEK_SECONDS}'
}

send() {
  echo '. "$work/volume.sh"; cd "$SOURCE" && IFS= read -r request && eval "$request"' >"$work/answer"
  tunnel_settings '[copy]' "accept = $ADDRESS:${SENDER_PORT}" 'exec = /bin/sh' "execArgs = sh $work/answer" >"$work/tunnel"
  stunnel "$work/tunnel"
}

connect() {
  from=$SOURCE/
  [ -n "$PEER" ] || return 0
  from=sender:./
  tunnel_settings 'client = yes' "connect = $PEER:${SENDER_PORT}" 'socket = r:SO_KEEPALIVE=yes' >"$work/tunnel"
  # The call must end when the answer does, as rsync waits for that. So the request goes through a FIFO, which the
  # shell does not wait for, and the answer through a pipe, since stunnel would only half close a socket.
  # BusyBox's cat would read rsync's socket with sendfile, which locks the FIFO against its reader while it waits.
  cat >"$work/call" <<'CALL'
shift
mkfifo "$work/request.$$" && exec 3<&0 || exit
{ printf '%s\n' "$*"; exec dd bs=65536 2>/dev/null; } <&3 >"$work/request.$$" &
stunnel "$work/tunnel" <"$work/request.$$" 3<&- 2>"$work/refusal" | cat
CALL
  export RSYNC_RSH="sh '$work/call'"
  deadline=$(($(date +%s) + ${CONNECT_SECONDS}))
  until [ "$(ask_source echo yes)" = yes ]; do
    [ "$(date +%s)" -lt "$deadline" ] || fail ${COPY_EXIT.blocked} "$(tail -n 2 "$work/refusal")"
    sleep 0.1
  done
}

at_source() { if [ -n "$PEER" ]; then sh "$work/call" sender "$@"; else (cd "$SOURCE" && "$@"); fi; }
ask_source() { at_source "$@" </dev/null; }
at_target() { (cd "$TARGET" && "$@"); }
`;
