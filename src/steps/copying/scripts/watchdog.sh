# Ends a pass in which nothing has happened for STALL_SECONDS. A pass may be silent for hours while it reads one file,
# so this goes by what the processes of both pods read, write and compute, and not by what they print.

LOOK_EVERY_SECONDS=5
# A shorter pause is not worth a message.
NOTABLE_SECONDS=30

# Leaves the calling subshell and its children out of "activity", because they work whether or not the copy does.
go_unwatched() {
  local pid
  read -r pid _ 2>/dev/null </proc/self/stat && echo "$pid" >>"$WORK/unwatched"
}

# Prints how much the node has yet to write to its disks, in units of 16 MiB.
unwritten() {
  awk '/^(Dirty|Writeback):/ { kb += $2 } END { print int(kb / 16384) }' /proc/meminfo
}

# Saves the sender's activity in the file "of-sender". This runs in the background, since the connection may hang.
ask_activity() {
  ask_source activity >"$WORK/of-sender.new" 2>/dev/null
  if [ -s "$WORK/of-sender.new" ]; then cat "$WORK/of-sender.new" >"$WORK/of-sender"; fi
  rm -f "$WORK/of-sender.new"
}

watch_progress() {
  local idle=0 before='' now least=0 left
  # Without /proc, work cannot be told from a hang.
  [ -r /proc/self/stat ] || return 0
  while sleep "$LOOK_EVERY_SECONDS" >/dev/null 2>&1; do
    now="$(activity) $(cat "$WORK/of-sender" 2>/dev/null)"
    left=$(unwritten)
    # A flush shows in no process, but the node has ever less to write.
    if [ "$now" != "$before" ] || [ "$left" -lt "$least" ]; then
      idle=0 before=$now least=$left
      rm -f "$WORK/idle"
      continue
    fi
    idle=$((idle + LOOK_EVERY_SECONDS))
    if [ "$idle" -ge "$STALL_SECONDS" ]; then
      progress stalled
      kill -USR1 $$
      return
    fi
    if [ "$idle" -ge "$NOTABLE_SECONDS" ]; then : >"$WORK/idle" && progress "idle for $idle of $STALL_SECONDS"; fi
    if [ -n "$PEER" ] && [ ! -e "$WORK/of-sender.new" ]; then ask_activity >/dev/null 2>&1 & fi
  done
}
