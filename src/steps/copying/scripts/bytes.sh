# Moves bytes between the plugin's connection and the commands of a pod.

# Copies stdin to stdout as it comes. See call.sh for why this is not cat.
pass_on() {
  dd bs=131072 2>/dev/null
}

# Copies $1 bytes of stdin to stdout, and reads no more than that. The plugin cannot close a command's stdin without
# hanging up, so whatever it sends has a length.
take() {
  dd bs=65536 count=$(($1 / 65536)) iflag=fullblock status=none || return
  [ $(($1 % 65536)) = 0 ] || dd bs=$(($1 % 65536)) count=1 iflag=fullblock status=none
}

# Prints the length of the file $1 on a line, and then the file.
send_file() {
  stat -c %s "$1" && pass_on <"$1"
}

# Saves what send_file has printed, after the line with its length $1, as the file $2. Fails unless all of it came.
receive_file() {
  take "$1" >"$2" && [ "$(stat -c %s "$2")" = "$1" ]
}
