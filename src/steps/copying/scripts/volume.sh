# These functions look at one volume, which is the working directory. They may run in the sender's pod, whose exit
# statuses do not reach the caller. So they answer on stdout, and a caller must not take silence for good news.

# This character separates a path from its stamps.
SEP=$(printf '\001')
TRIAL_FILE=.kubectl-storage-trial
NFS_MAGIC=6969

# Prints "absent", "server" or "used". A NetApp export may list its own snapshots in .snapshot. Each of those has the
# inode number of the top folder, or is on another device, which no folder of the user's can have or be.
snapshot_folder() {
  if [ ! -e .snapshot ] && [ ! -L .snapshot ]; then
    echo absent
  elif [ -d .snapshot ] && [ ! -L .snapshot ] && [ "$(stat -f -c %t .)" = "$NFS_MAGIC" ] && holds_only_snapshots; then
    echo server
  else
    echo used
  fi
}

holds_only_snapshots() {
  local top entry id
  top=$(stat -c '%d %i' .) && ls .snapshot >/dev/null 2>&1 || return
  for entry in .snapshot/* .snapshot/.[!.]* .snapshot/..?*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    id=$(stat -c '%d %i' "$entry") && [ -d "$entry" ] && [ ! -L "$entry" ] || return
    [ "$id" = "$top" ] || [ "${id% *}" != "${top% *}" ] || return
  done
}

# Runs find on the volume, without a file server's snapshots. The arguments are an expression that ends in an action.
walk() {
  if [ "$(snapshot_folder)" = server ]; then set -- -path ./.snapshot -prune -o "$@"; fi
  find . -xdev "$@" 2>/dev/null
}

# Prints one path of the volume's data, or nothing if the volume holds no data.
first_entry() {
  walk ! -path . ! -path ./lost+found ! -path "./$TRIAL_FILE" ! -path "./$RECORD" ! -path "./$RECORD/*" -print |
    head -n 1
}

# Prints each path on one line.
list_names() {
  walk -print0 | tr '\n\000' '\002\n'
}

# Prints the sockets, pipes and devices, each followed by NUL.
list_special_files() {
  walk ! -type f ! -type d ! -type l -print0
}

# Prints "absent", "empty", "unread" or "used". A lost+found that is no folder counts as used. So does one that cannot
# be read, unless it looks as mkfs leaves it: it is root's, has no folder in it, and its time has no fraction of a second.
# That one is "unread", since fsck can add a file and change none of those.
lost_and_found() {
  if [ ! -e lost+found ] && [ ! -L lost+found ]; then
    echo absent
  elif [ ! -d lost+found ] || [ -L lost+found ]; then
    echo used
  elif [ "$(ls -A lost+found 2>&1 && echo .)" = . ]; then
    echo empty
  elif [ ! -r lost+found ] && stat -c '%u %h %y' lost+found | grep -q '^0 2 .*\.000000000 '; then
    echo unread
  else
    echo used
  fi
}

used_kb() {
  if [ "$(snapshot_folder)" = server ]; then
    walk ! -path . -prune -exec du -sk {} + | awk -f "$WORK/sum.awk"
  else
    du -sk . 2>/dev/null | cut -f 1
  fi
}

# Prints the sum of the link counts of all names that share their file with another name.
count_links() {
  walk ! -type d -links +1 -exec stat -c %h {} + | awk -f "$WORK/sum.awk"
}

# Prints "yes" on ext4, XFS and Btrfs, which keep inode numbers and set ctime on every write and rename.
keeps_ctime() {
  case $(stat -f -c %t .) in
    ef53 | 58465342 | 9123683e) echo yes ;;
  esac
}

# A write through mmap sets ctime only if its page was clean. After this flush, every such write sets it again.
clean_pages() {
  sync -f . && echo yes
}

# Prints the format in which stat writes a path and its stamp. A stamp has these fields, separated by spaces:
# the side $1 ("s" for the old volume, "t" for the new one), the inode, ctime in seconds, the size, and the exact ctime.
stamp_format() {
  printf '%s' "%n$SEP$1 %i %Z %s %z"
}

# Prints the path and the stamp of each regular file, for the side $1. Two kinds of path do not fit on such a line:
#
# - A path with \001 or \002 is left out. The final pass notices that files are missing, and compares everything.
# - A path with a line break is listed by list-line-breaks.sh, without a stamp, so its file is always compared.
list_files() {
  local side="$1" reserved line_break
  reserved=$(printf '*[\001\002]*')
  line_break=$(printf '*\n*')
  walk -name "$reserved" -prune \
    -o -name "$line_break" -prune -exec sh "$WORK/list-line-breaks.sh" "$reserved" "$SEP$side" {} + \
    -o -type f -exec stat -c "$(stamp_format "$side")" {} +
}

# Prints the path and the stamp of each file of at least $2 bytes that has one name, for the side $1. The sectors that
# the file takes and its time follow the stamp, each after a "|".
list_large_files() {
  find . -xdev -name "$(printf '*[\001\002\n]*')" -prune \
    -o -type f -links 1 -size "+$(($2 - 1))c" -exec stat -c "$(stamp_format "$1")|%b|%y" {} + 2>/dev/null
}

# Prints each path on stdin with its stamp, for the side $1. $2 may add to stat's format.
stamp_paths() {
  tr '\n' '\000' | xargs -0 stat -c "$(stamp_format "$1")${2:-}" 2>/dev/null
}

# Prints the time in milliseconds, counted from any point. BusyBox's date may know only whole seconds.
now_ms() {
  local uptime
  read -r uptime _ 2>/dev/null </proc/uptime || uptime=$(date +%s).00
  # The 1 keeps the shell from reading the hundredths as an octal number.
  echo $((${uptime%.*} * 1000 + (1${uptime#*.} - 100) * 10))
}

# Reads up to 128 MiB of the file whose path is on stdin, past the page cache. Prints a timing of the kind $1.
time_direct_read() {
  local path began size block=$((4 * 1024 * 1024)) most=32
  IFS= read -r path && [ -f "$path" ] && size=$(stat -c %s "$path") || return
  began=$(now_ms)
  dd if="$path" of=/dev/null bs="$block" count="$most" iflag=direct 2>/dev/null || return
  echo "$1 $(($(now_ms) - began)) $((size < block * most ? size : block * most)) 0"
}

# Prints a number that changes whenever the processes in the file "watched" do some work. See watchdog.sh.
activity() {
  cat /proc/[0-9]*/stat 2>/dev/null | awk -v asker=$$ -v folder="$WORK" -f "$WORK/activity.awk"
}
