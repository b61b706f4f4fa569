# This is the beginning of the pod's command. script.ts follows it with the constants of protocol.ts, a call of
# "unpack" for each other file of this folder, and a line that runs main.sh.
set -u

# Both pods must sort paths and print times in the same way.
export LC_ALL=C TZ=UTC

# This folder holds the scripts and all of their temporary files.
WORK=$(mktemp -d) || exit
export WORK
trap 'rm -rf "$WORK"' EXIT

# Saves stdin as the script named $1. A script that was cut short might skip a check, so a failed write ends the pod.
unpack() {
  cat >"$WORK/$1" || exit
}
