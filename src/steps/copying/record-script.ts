import { PROGRESS_PREFIX } from './protocol.ts';

/** These bound the memory of sort, awk and rsync, however many files there are. */
const LINES_PER_SORT = 100_000;
const FILES_PER_BATCH = 20_000;
/** A batch should be short, since a folder that may have been renamed during it costs its files their entries. */
const BYTES_PER_BATCH = 2 ** 30;
/** About what it costs to open a file, in bytes read. */
const BYTES_PER_FILE = 4096;

/**
 * The part of the copy's script that keeps the record of verified files, in the folder RECORD of the new volume.
 * An entry is a path with its stamps (inode and ctime) on both volumes. It says that the two had the same checksum,
 * and counts only while both stamps are the same. A lost or damaged record therefore costs time, never data.
 */
export const RECORD_SCRIPT = String.raw`
merge() { comm "$1" "$2" | sed 's/^\t*//'; }

# BusyBox's sort keeps all its input in memory.
sort_in_runs() (
  cd "$(mktemp -d "$work/runs.XXXXXX")" && split -a 6 -l ${LINES_PER_SORT} - run. || exit
  set --
  for run in run.*; do
    [ -e "$run" ] || exit 0
    sort "$run" >"$run.sorted" && rm "$run" || exit
    set -- "$@" "$run.sorted"
  done
  while [ $# -gt 1 ]; do
    merge "$1" "$2" >"merged.$#" && rm "$1" "$2" || exit
    set -- "$@" "merged.$#"
    shift 2
  done
  cat "$1" && rm "$1"
)

# Writes an entry for each file of the old volume to "files".
list_both() {
  at_target list_files t >"$work/of-target" &
  listing=$!
  ask_source list_files s >"$work/of-source"
  wait "$listing"
  cat "$work/of-source" "$work/of-target" | sort_in_runs | awk -F "$SEP" '
    function put(other) { if (path != "") print path FS stamp FS other; path = "" }
    $2 ~ /^s/ { put(""); path = $1; stamp = $2; next }
    $1 == path { put($2) }
    END { put("") }' >"$work/files"
}

# Deals the files that have no entry in the record into batches, and sets "unverified" and its "weight" in bytes.
find_unverified() {
  rm -rf "$work/batches" && mkdir "$work/batches" || exit
  comm -23 "$work/files" "$work/record" >"$work/unverified" || exit
  awk -F "$SEP" -v folder="$work/batches" '
    NR == 1 || files == ${FILES_PER_BATCH} || bytes >= ${BYTES_PER_BATCH} {
      close(batch); batch = sprintf("%s/%09d", folder, NR); files = bytes = 0
    }
    { print >batch; split($2, stamp, " "); files++; bytes += stamp[4]; weight += stamp[4] + ${BYTES_PER_FILE} }
    END { printf "%.0f %.0f\n", NR, weight }' "$work/unverified" >"$work/totals" || exit
  read -r unverified weight <"$work/totals"
}

# Runs a command on each batch, until one fails.
each_batch() {
  compared=0
  for batch in "$work/batches"/*; do
    [ -e "$batch" ] || break
    echo "${PROGRESS_PREFIX} compared $compared of $unverified"
    "$@" "$batch" || return
    compared=$((compared + $(wc -l <"$batch")))
  done
}

# Runs a command that takes rsync's options on the files of the batch $1.
on_names() {
  cut -d "$SEP" -f 1 "$1" | tr '\n\002' '\000\n' >"$work/names" || return
  shift
  "$@" --from0 --files-from="$work/names"
}

compare() { rsync --blocking-io --dry-run --checksum --8-bit-output --out-format='%i %n' "$@" "$from" "$TARGET/"; }

# The pattern is a string: between slashes, BusyBox's awk takes the escape of a slash in brackets for a backslash too.
# A folder comes after all that is in it, so that a rename between two of these is seen further up.
with_folders() {
  awk -F "$SEP" '{ for (path = $1; !(path in seen); sub("/[^/]*$", "", path)) { seen[path]; print path } }' "$1" | sort -r
}

# Prints the entries that a comparison has proved, while the application changes the old volume.
# A change in the same clock tick would not show, so a file must be older than "listed".
# A renamed folder puts other files under a path without touching them; it sets its own ctime and its parent's.
prove() {
  began=$(ask_source date +%s)
  [ -n "$began" ] || return 0
  on_names "$1" compare -ii >"$work/compared" 2>/dev/null
  with_folders "$1" | at_source stamp_paths s >"$work/after"
  : >"$work/stale"
  awk -F "$SEP" -v listed="$listed" -v began="$began" -v stale="$work/stale" '
    function parent(path) { sub("/[^/]*$", "", path); return path }
    function isOlder(stamp, time,  fields) { return split(stamp, fields, " ") > 3 && fields[3] + 0 < time - 1 }
    FILENAME == ARGV[1] { result["./" substr($0, 13)] = substr($0, 1, 2); next }
    FILENAME == ARGV[2] { after[$1] = $2; next }
    !isOlder($2, listed) || after[$1] != $2 || index($1, "\\#") { next }
    result[$1] == ">f" { print >stale }
    result[$1] == ".f" {
      for (folder = parent($1); folder != "."; folder = parent(folder))
        if (after[folder] == "" || !isOlder(after[folder], began) && !isOlder(after[parent(folder)], began)) next
      print
    }' "$work/compared" "$work/after" "$1" >>"$work/proved" || return
  # These differ though their size and time do not, so no ordinary pass would copy them.
  [ ! -s "$work/stale" ] || on_names "$work/stale" transfer --ignore-times 2>/dev/null || true
}

load_record() { cat "$TARGET/$RECORD/verified" >"$work/record" 2>/dev/null || : >"$work/record"; }

# The copy must be on the disk before its record is.
save_record() {
  comm -12 "$work/files" "$work/record" >"$work/kept" && merge "$work/kept" "$work/proved" >"$work/record" || exit
  flush
  mkdir -p "$TARGET/$RECORD" && cat "$work/record" >"$TARGET/$RECORD/verified" || remove_record
}

remove_record() {
  [ -e "$TARGET/$RECORD" ] || return 0
  touch -r "$TARGET" "$work/time" && rm -rf "$TARGET/$RECORD" || exit
  touch -r "$work/time" "$TARGET" 2>/dev/null || [ -n "$AS_OWNER" ] || exit
}
`;
