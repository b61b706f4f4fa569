# The three passes of a copy.

# This many bytes are compared in a moment, so they are not worth another round of the first pass.
LITTLE_BYTES=$((16 * 1024 * 1024))
MAX_ROUNDS=10

check_tools() {
  local abilities tool
  abilities=$(rsync --version) || fail "$EXIT_NO_TOOL" "rsync does not run"
  case $abilities in
    *"no ACLs"* | *"no xattrs"*) fail "$EXIT_NO_TOOL" "$abilities" ;;
  esac
  for tool in awk comm dd find split sha256sum uniq xargs; do
    command -v "$tool" >/dev/null || fail "$EXIT_NO_TOOL" "$tool is not installed"
  done
}

# SELinux, or a server that squashes root, may deny even this. Every later question would get a misleading answer.
check_source_opens() {
  (cd "$SOURCE" && : <.) && return
  note_cause unreadable
  fail "$RSYNC_INCOMPLETE" "the old volume cannot be read"
}

target_is_empty() {
  [ -z "$(at_target first_entry)" ]
}

# Finds out, while the application still runs, whether this image and the new volume are fit for a copy.
trial_pass() {
  check_tools
  # shellcheck disable=SC2012 # These names are only shown to the user.
  target_is_empty || fail "$EXIT_NOT_EMPTY" "$(ls -A "$TARGET" | head -n 5)"
  check_target_keeps_owners
  connect
}

check_room() {
  local used
  if [ -n "$ROOM_KB" ] && target_is_empty; then
    used=$(ask_source used_kb)
    [ "$used" -le "$ROOM_KB" ] ||
      fail "$EXIT_TOO_SMALL" "the data takes $used KiB, and the new volume has $ROOM_KB"
  fi
}

# Sets KEEPS_CTIME and DISTRUST.
decide_trust() {
  KEEPS_CTIME=''
  if [ "$(ask_source keeps_ctime)$(at_target keeps_ctime)" = yesyes ]; then KEEPS_CTIME=yes; fi
  # Patches are chosen by the files' times.
  if may_lose times; then KEEPS_CTIME=''; fi

  if [ "$VERIFY" = full ]; then
    DISTRUST='asked'
  elif [ -z "$KEEPS_CTIME" ]; then
    DISTRUST='file-system'
  else
    DISTRUST=''
  fi
}

prepare() {
  [ -n "$PEER" ] || check_source_opens
  connect
  check_room
  settle_lost_and_found
  settle_snapshot_folder
  decide_metadata
  decide_trust
  load_record
}

# Another round pays only if the latest one had much to compare, yet at least a fifth less than the one before it.
# The first round has no previous weight.
is_worth_another_round() {
  local round="$1" weight="$2" previous_weight="$3"
  [ "$weight" -gt "$LITTLE_BYTES" ] || return 1
  [ "$round" -lt "$MAX_ROUNDS" ] || return 1
  [ -n "$previous_weight" ] || return 0
  # shellcheck disable=SC2017 # The few bytes that the division loses do not matter here.
  [ "$weight" -lt $((previous_weight / 10 * 8)) ]
}

# Copies and verifies while the application runs, so that little is left for the downtime.
first_pass() {
  local round=1 copied weight previous_weight=''
  timed prepare prepare
  load_timings
  while true; do
    copied=$(ask_source date +%s)
    copy_live
    # The final pass would not use a record that it distrusts.
    [ -z "$DISTRUST" ] || break
    extend_record "$copied" || break

    weight=$(unverified_weight)
    is_worth_another_round "$round" "$weight" "$previous_weight" || break
    round=$((round + 1))
    previous_weight=$weight

    # Files that were too new for the record are old enough after two seconds.
    find_unverified "$WORK/record"
    [ "$(unverified_weight)" -le "$LITTLE_BYTES" ] || sleep 2
  done
  timed copy flush
  save_timings
  write_estimate
}

# Makes the new volume equal to the old one, and verifies that. The application has stopped.
final_pass() {
  prepare
  # If the old volume looks empty by mistake, a copy would delete all that the first pass has saved.
  if [ -z "$(ask_source first_entry)" ] && ! target_is_empty; then
    fail "$EXIT_EMPTIED" "nothing was copied"
  fi
  patch_large_files
  copy || exit
  remove_replaced || exit
  if ! verify; then
    repair || exit
    if ! verify; then
      note_causes_in "$WORK/differences"
      fail "$EXIT_DIFFERS" "$(head -n 8 "$WORK/differences")"
    fi
  fi
  remove_record
  flush
  write_result
}
