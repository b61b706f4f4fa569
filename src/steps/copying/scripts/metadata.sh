# Finds out what the new volume can store. DISCARD lists the metadata that the user has agreed to lose.

may_lose() {
  case ",${DISCARD:-}," in
    *",$1,"*) ;;
    *) return 1 ;;
  esac
}

# Notes why the pass may fail. If it does, the plugin gets these words, and turns them into advice.
note_cause() {
  echo "$1" >>"$WORK/causes"
}

# Prints a word for each of owners, modes and the case of names that the new volume does not keep. Some file systems
# accept chown and chmod and then ignore them, so the results are read back.
probe_target() {
  local file="$TARGET/$TRIAL_FILE" owner=1234:5678 kept
  if [ -n "$AS_OWNER" ]; then owner=$(id -u):$(id -g); fi
  touch "$file" || return
  chown "$owner" "$file" 2>/dev/null
  chmod 640 "$file" 2>/dev/null
  kept=$(stat -c '%u:%g %a' "$file")
  [ "${kept% *}" = "$owner" ] || echo owners
  [ "${kept#* }" = 640 ] || echo modes
  [ ! -e "$TARGET/$(echo "$TRIAL_FILE" | tr '[:lower:]' '[:upper:]')" ] || echo case
  rm "$file"
}

# Sets LACKING.
find_lacking() {
  LACKING=$(probe_target) && return
  note_cause unwritable
  fail "$EXIT_UNWRITABLE" "user $(id -u) cannot create a file in $(ls -ldn "$TARGET")"
}

lacks() {
  case ${LACKING:-} in
    *"$1"*) ;;
    *) return 1 ;;
  esac
}

check_target_keeps_owners() {
  local kind refused=''
  find_lacking
  for kind in owners modes; do
    if lacks "$kind" && ! may_lose "$kind"; then
      note_cause "$kind"
      refused="$refused $kind"
    fi
  done
  [ -z "$refused" ] || fail "$EXIT_NO_OWNERS" "a test file did not keep what it was given:$refused"
}

# Two such names would be one file on the new volume.
check_names_differ() {
  local twins
  twins=$(ask_source list_names | tr '[:upper:]' '[:lower:]' | sort_in_runs | uniq -d | head -n 5)
  [ -z "$twins" ] || fail "$EXIT_CASE" "$twins"
}

# Sets LEAVE_OUT. Owners and modes are copied even if they may be lost, unless the new volume does not keep them.
decide_metadata() {
  LEAVE_OUT=''
  [ -n "${DISCARD:-}" ] || return 0
  find_lacking
  if lacks case; then check_names_differ; fi
  # The storage treats root as its one owner, so rsync must not count on root's rights. A setuid bit would give that
  # owner's rights in place of those that it was meant to give.
  if may_lose owners && { lacks owners || [ -n "$AS_OWNER" ]; }; then
    LEAVE_OUT='--no-owner --no-group --no-super --chmod=Fug-s'
  fi
  if may_lose modes && lacks modes; then LEAVE_OUT="$LEAVE_OUT --no-perms"; fi
  if may_lose acls; then LEAVE_OUT="$LEAVE_OUT --no-acls"; fi
  if may_lose xattrs; then LEAVE_OUT="$LEAVE_OUT --no-xattrs"; fi
  if may_lose hard-links; then LEAVE_OUT="$LEAVE_OUT --no-hard-links"; fi
  if may_lose special-files; then LEAVE_OUT="$LEAVE_OUT --no-specials --no-devices"; fi
  if may_lose times; then LEAVE_OUT="$LEAVE_OUT --no-times --size-only"; fi
}

report_causes() {
  [ -s "$WORK/causes" ] || return 0
  echo "failed $(sort -u "$WORK/causes" | tr '\n' ' ')" >"$RESULT"
}
