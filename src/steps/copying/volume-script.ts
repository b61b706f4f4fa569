/**
 * The part of the copy's script that looks at one volume, which is the working directory. These functions may run in
 * the other pod, so they answer on stdout, and the caller never takes silence for good news.
 */
export const VOLUME_SCRIPT = String.raw`
SEP=$(printf '\001')
TRIAL=.kubectl-storage-trial

first_entry() {
  find . -mindepth 1 ! -path ./lost+found ! -path "./$TRIAL" ! -path "./$RECORD" ! -path "./$RECORD/*" 2>/dev/null | head -n 1
}

lost_and_found() {
  if [ ! -e lost+found ] && [ ! -L lost+found ]; then echo absent
  elif [ -d lost+found ] && [ ! -L lost+found ] && [ -z "$(ls -A lost+found 2>&1)" ]; then echo empty
  else echo used; fi
}

used_kb() { du -sk . 2>/dev/null | cut -f 1; }

count_links() {
  find . ! -type d -links +1 -exec stat -c %h {} + 2>/dev/null | awk '{ n += $1 } END { printf "%.0f\n", n }'
}

# ext4, XFS and Btrfs keep inode numbers, and set ctime on every write and rename.
keeps_ctime() { case $(stat -f -c %t .) in ef53 | 58465342 | 9123683e) echo yes ;; esac; }

# A write through mmap sets ctime only if its page is clean.
clean_pages() { sync -f . && echo yes; }

# A line for each regular file: its path, then $1, inode, ctime in seconds, size and exact ctime.
# A line break in a path is written as \002, and that file gets no stamp. A path with \001 or \002 is left out.
list_files() {
  reserved=$(printf '*[\001\002]*')
  find . -xdev -name "$reserved" -prune -o -name "$(printf '*\n*')" -prune -exec sh -c '
    reserved=$1 mark=$2; shift 2
    find "$@" -type f ! -path "$reserved" -print0 | tr "\n\000" "\002\n" | sed "s/\$/$mark/"
  ' sh "$reserved" "$SEP$1" {} + -o -type f -exec stat -c "%n$SEP$1 %i %Z %s %z" {} + 2>/dev/null
}

stamp_paths() { tr '\n' '\000' | xargs -0 stat -c "%n$SEP$1 %i %Z %s %z" 2>/dev/null; }
`;
