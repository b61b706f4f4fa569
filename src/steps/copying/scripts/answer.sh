# In the sender's pod, stunnel runs this script for each connection that has proved that it has the key. If the
# plugin carries the bytes, session.sh runs it instead.
# The first line of the request is a command, which runs in the old volume and reads the rest. See call.sh.
. "$WORK/volume.sh"
echo $$ >>"$WORK/watched"
cd "$SOURCE" && IFS= read -r request && eval "$request"
