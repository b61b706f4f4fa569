# Keeps the record of verified files, which spares the final pass from reading them again.
#
# The record is in the folder RECORD of the new volume, and a pass works on a copy of it in the file "record".
# Each line is an entry: a path, its stamp on the old volume and its stamp on the new one, separated by SEP.
# An entry says that the two files had the same checksum, and it counts only while both stamps are unchanged.
# A lost or damaged record therefore costs time, but never data. volume.sh describes stamps.

load_record() {
  cat "$TARGET/$RECORD/verified" >"$WORK/record" 2>/dev/null || : >"$WORK/record"
}

# Saves the entries of the record that still count, together with those in the file "proved".
save_record() {
  comm -12 "$WORK/files" "$WORK/record" >"$WORK/kept" || exit
  merge "$WORK/kept" "$WORK/proved" >"$WORK/record" || exit
  # The copied files must be on the disk before the record that vouches for them.
  timed copy flush
  if ! { mkdir -p "$TARGET/$RECORD" && cat "$WORK/record" >"$TARGET/$RECORD/verified"; }; then
    remove_record
  fi
}

# Removing the record changes the time of the top folder, which is part of the copy. So that time is put back, unless
# this user may not be allowed to, or times may be lost.
remove_record() {
  [ -e "$TARGET/$RECORD" ] || return 0
  touch -r "$TARGET" "$WORK/time" && rm -rf "${TARGET:?}/$RECORD" || exit
  touch -r "$WORK/time" "$TARGET" 2>/dev/null || ! owns_top_folder || may_lose times || exit
}

# Prints the paths of the batch $1 and of all folders above them. A folder comes after everything in it, so that a
# rename that happens while these paths are being stamped shows in the stamp of a folder further up.
paths_with_folders() {
  awk -F "$SEP" -f "$WORK/with-folders.awk" "$1" | sort -r
}

# Compares the files of the batch $3 while the application may be changing them, and adds the entries that this proves
# to the file "proved". The round began to copy at the time $1, and listed the files at $2. prove.awk has the rules.
prove_batch() {
  local copied="$1" listed="$2" batch="$WORK/settled" began
  awk -F "$SEP" -v copied="$copied" -v listed="$listed" -v large="$LARGE_BYTES" -v timings="$WORK/timings" \
    -f "$WORK/settled.awk" "$3" >"$batch" || return
  [ -s "$batch" ] || return 0
  began=$(ask_source date +%s)
  [ -n "$began" ] || return 0
  timed compare compare_checksums "$batch" -ii >"$WORK/compared" 2>/dev/null
  paths_with_folders "$batch" | at_source stamp_paths s >"$WORK/after"
  : >"$WORK/stale"
  awk -F "$SEP" -v listed="$listed" -v began="$began" -v stale="$WORK/stale" -f "$WORK/prove.awk" \
    "$WORK/compared" "$WORK/after" "$batch" >>"$WORK/proved" || return
  # The stale files differ although their size and time do not, so "copy" would skip them.
  # A failure here does no harm: they have no entry, so the final pass compares them.
  if [ -s "$WORK/stale" ]; then on_batch "$WORK/stale" transfer --ignore-times 2>/dev/null; fi
  return 0
}

# Compares the files that have no entry yet, and saves the record. Fails if the old volume did not tell its time or
# could not be flushed, because its stamps then prove nothing. $1 is the time at which the round began to copy.
extend_record() {
  local copied="$1" listed
  # The new volume is flushed in the background now, so that save_record has less to wait for.
  sync -f "$TARGET" &
  listed=$(ask_source date +%s)
  list_both
  [ -n "$listed" ] || return 1
  [ "$(ask_source clean_pages)" = yes ] || return 1
  find_unverified "$WORK/record"
  : >"$WORK/proved"
  each_batch prove_batch "$copied" "$listed" || exit
  save_record
  return 0
}
