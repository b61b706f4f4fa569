# The sessions of a copy to or from an archive or a local folder. The plugin decides what is copied, and compares the
# checksums; see archives/ beside this folder. These functions run in the pod's one volume.

# GNU tar would read a backslash in a name as an escape, and some builds of it write pax, from which the plugin reads
# only some names. BusyBox's tar ignores this variable.
export TAR_OPTIONS='--no-unquote --format=gnu'

# Runs a command on the $1 bytes that the plugin sends.
in_volume() {
  local length="$1" status pid
  shift
  if [ "$PASS" = send ]; then cd "$SOURCE"; else cd "$TARGET"; fi || return
  take "$length" | {
    read -r pid _ 2>/dev/null </proc/self/stat && echo "$pid" >>"$WORK/watched"
    ("$@")
    status=$?
    # A connection that is closed while it has unread bytes is reset, and the exit status would be lost.
    cat >/dev/null
    exit "$status"
  }
}

# Runs a command, and lets it fail if files have only vanished or changed under it. The plugin notices those itself.
despite_changes() {
  local errors
  errors=$(mktemp "$WORK/errors.XXXXXX") || return
  if ! "$@" 2>"$errors"; then
    [ -s "$errors" ] || return 1
    grep -a -v -i -E 'No such file|file (changed|shrank|removed)|previous errors' "$errors" >&2 && return 1
  fi
  rm "$errors"
}

skips_lost_and_found() {
  case $(lost_and_found) in
    empty | unread) ;;
    *) return 1 ;;
  esac
}

# Runs find, and fails if it cannot read something. A file server's snapshots are no data, nor is the empty lost+found
# of a volume that is sent.
find_data() {
  if [ "$(snapshot_folder)" = server ]; then set -- -path ./.snapshot -prune -o "$@"; fi
  if [ "$PASS" = send ] && skips_lost_and_found; then set -- -path ./lost+found -prune -o "$@"; fi
  despite_changes find . "$@"
}

# Prints the metadata and the path of everything. No path has two slashes in a row, so they can end a record.
list_entries() {
  find_data -exec stat -c '%f %u %g %Y %s %b %h %d:%i %t %T %n//' {} +
}

# sha256sum prints the names that match this pattern in different ways, depending on whose it is.
odd_names() {
  printf '*[\\\\\r\n]*'
}

list_checksums() {
  find_data -type f ! -path "$(odd_names)" -exec sha256sum {} +
}

# Prints each symbolic link and its target, and each file with an odd name and its checksum. A NUL ends each field.
list_singly() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  find_data '(' -type l -o -type f -path "$(odd_names)" ')' -exec sh -c '
    for path; do
      printf "%s\0" "$path"
      if [ -L "$path" ]; then readlink "$path"; else sha256sum <"$path"; fi || failed=1
      printf "\0"
    done
    exit "${failed:-0}"' sh {} +
}

# BusyBox's programs of these names know no binary values, and no --version.
has_attribute_tools() {
  { getfattr --version && setfattr --version; } >/dev/null 2>&1
}

# Prints what this pod can keep, a word on each line.
list_abilities() {
  if [ -z "$AS_OWNER" ]; then echo owners; fi
  if has_attribute_tools; then echo attributes; fi
}

list_attributes() {
  find_data -exec getfattr --absolute-names -h -d -e hex -m '^(user|system|security)\.' {} +
}

# Prints a count and a name for each kind of attribute. rsync cannot show them, but it tells which its filter hides.
count_attributes() {
  set -- --dry-run --recursive --links --xattrs --xattrs --filter='-x /**' --debug=filter1
  if [ "$(snapshot_folder)" = server ]; then set -- "$@" --exclude=/.snapshot; fi
  if skips_lost_and_found; then set -- "$@" --exclude=/lost+found; fi
  rsync "$@" ./ "$WORK/nowhere/" >"$WORK/hidden" 2>"$WORK/complaints"
  # The status 24 says that files have vanished.
  case $? in 0 | 24) ;; *) cat "$WORK/complaints" >&2 && return 1 ;; esac
  sed -n 's/^.sender. hiding xattr \(.*\) because of pattern .*/\1/p' "$WORK/hidden" |
    awk '{ count[$0]++ } END { for (name in count) print count[name], name }'
}

# Prints archives, one after another, of the files whose paths are on stdin. An archive that tar could not finish must
# be the last one, which the status 255 tells xargs.
pack_files() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  xargs -0 sh -c '. "$WORK/archive.sh" && despite_changes tar -c -f - "$@" || exit 255' sh
}

# Prints $2 bytes from the offset $1 of the file whose path is on stdin, or as many as it has.
read_part() {
  local path
  path=$(cat && echo .)
  [ -e "${path%.}" ] || return 0
  { dd bs=1 skip="$1" count=0 status=none && take "$2"; } <"${path%.}"
}

# Runs the $1 bytes of commands on stdin, which read their data from the rest of it. batches.ts writes both.
apply_batch() {
  receive_file "$1" "$WORK/batch" || return
  set -e
  # shellcheck source=/dev/null
  . "$WORK/batch"
}

# Unless it runs as root, BusyBox's tar sets no mode but the one that it creates a file with.
unpack_entries() {
  take "$1" | { umask 0 && tar -x -p --numeric-owner -f - && cat >/dev/null; }
}

# Writes $3 bytes into the file $1, at the block $2 of 64 KiB. What is never written stays a hole.
write_part() {
  [ -w "$1" ] || chmod u+w "$1"
  take "$3" | dd of="$1" bs=65536 seek="$2" conv=notrunc status=none
}

# Gives the file $1 the size $2, the owner $3, the mode $4 and the time $5.
finish_file() {
  [ -w "$1" ] || chmod u+w "$1"
  truncate -s "$2" "$1"
  [ -n "$AS_OWNER" ] || chown "$3" "$1"
  chmod "$4" "$1"
  touch -d "@$5" "$1"
}

set_attributes() {
  take "$1" | setfattr -h --restore=-
}

# Some programs, such as Kafka, refuse to start beside a folder that they do not know.
remove_lost_and_found() {
  rmdir lost+found 2>/dev/null || true
}

# Some volumes are only folders, which nothing keeps from growing past their size.
flush_volume() {
  local used
  sync -f . || return
  [ -n "$ROOM_KB" ] || return 0
  used=$(used_kb)
  [ "$used" -gt "$ROOM_KB" ] || return 0
  echo "the data takes $used KiB, and the volume has $ROOM_KB" >&2
  return 1
}
