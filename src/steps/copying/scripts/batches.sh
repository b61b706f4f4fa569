# Lists the files of both volumes, and works through those that are not yet verified in batches.

# These two limit the memory of sort, awk and rsync, however many files there are.
LINES_PER_SORT=100000
FILES_PER_BATCH=20000
# A batch should not take long. If a folder may have been renamed during it, the files in that folder get no entry.
BYTES_PER_BATCH=$((1024 * 1024 * 1024))
# Opening a file costs about as much as reading this many bytes.
BYTES_PER_FILE=4096

# Merges two sorted files.
merge() {
  comm "$1" "$2" | sed 's/^\t*//'
}

# Sorts stdin in runs of limited length, and merges the runs. BusyBox's sort would keep all its input in memory.
sort_in_runs() (
  local run
  cd "$(mktemp -d "$WORK/runs.XXXXXX")" && split -a 6 -l "$LINES_PER_SORT" - run. || exit
  # The positional parameters are the queue of sorted files that are yet to be merged.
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

# Joins the files "of-source" and "of-target", which list the two volumes, into sorted entries.
pair_lists() {
  cat "$WORK/of-source" "$WORK/of-target" | sort_in_runs | awk -F "$SEP" -f "$WORK/pair-stamps.awk"
}

# Writes the sorted file "files", which has an entry for each file of the old volume. record.sh describes entries.
list_both() {
  local lister
  at_target list_files t >"$WORK/of-target" &
  lister=$!
  ask_source list_files s >"$WORK/of-source"
  wait "$lister"
  pair_lists >"$WORK/files"
}

# Splits the entries of "files" that are not in the sorted file $1 into batches.
find_unverified() {
  rm -rf "$WORK/batches" && mkdir "$WORK/batches" || exit
  comm -23 "$WORK/files" "$1" >"$WORK/unverified" || exit
  awk -F "$SEP" -v folder="$WORK/batches" -v max_files="$FILES_PER_BATCH" -v max_bytes="$BYTES_PER_BATCH" \
    -v bytes_per_file="$BYTES_PER_FILE" -f "$WORK/make-batches.awk" "$WORK/unverified" >"$WORK/totals" || exit
}

# Prints the number of files that the latest find_unverified found.
unverified_count() {
  cut -d ' ' -f 1 "$WORK/totals"
}

# Prints the cost of comparing those files, in bytes.
unverified_weight() {
  cut -d ' ' -f 2 "$WORK/totals"
}

# Runs a command once for each batch, with the batch as its last argument. Stops at the first failure.
each_batch() {
  local compared=0 total batch
  total=$(unverified_count)
  for batch in "$WORK/batches"/*; do
    [ -e "$batch" ] || break
    progress "compared $compared of $total"
    "$@" "$batch" || return
    compared=$((compared + $(wc -l <"$batch")))
  done
}

# Limits a command that takes rsync's options to the files of the batch $1. The other arguments are the command.
on_batch() {
  local names="$WORK/names.${1##*/}" status
  # rsync gets the names separated by NUL, so a line break that list_files wrote as \002 can be restored.
  cut -d "$SEP" -f 1 "$1" | tr '\n\002' '\000\n' >"$names" || return
  shift
  "$@" --from0 --files-from="$names"
  status=$?
  rm "$names"
  return "$status"
}

# Compares the odd ($1 is 1) or the even (0) entries of the batch $2. The other arguments are options for rsync.
compare_half() {
  local half="$WORK/half.$1"
  awk "NR % 2 == $1" "$2" >"$half" && : >"$half.out" || return
  shift 2
  [ -s "$half" ] || return 0
  on_batch "$half" rsync_volumes --dry-run --checksum --8-bit-output --out-format='%i %n' "$@" >"$half.out"
}

# Prints a line for each file of the batch $1 whose bytes differ. With -ii as $2 it prints one for every file.
# One rsync reads one file at a time, the originals before the copies, so two of them take little more than half as long.
compare_checksums() {
  local other status
  compare_half 0 "$@" &
  other=$!
  compare_half 1 "$@"
  status=$?
  wait "$other" || status=$?
  cat "$WORK/half.1.out" "$WORK/half.0.out" || return
  return "$status"
}
