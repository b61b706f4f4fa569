# Verifies the copy in the final pass, and repairs it. All that differs is collected in the file "differences".

# rsync makes the hard links that the old volume has, but does not separate files that are no longer linked there.
has_extra_links() {
  local links
  links=$(at_target count_links)
  # The comparison is negated so that a missing answer, which is no number, counts as extra links.
  [ "$links" != 0 ] && ! [ "$links" -le "$(ask_source count_links)" ]
}

# Compares the names and metadata of all files. With the argument --checksum it compares their bytes too.
compare_trees() {
  local skip_top='' skip_special=''
  owns_top_folder || skip_top=yes
  if may_lose special-files; then skip_special=yes; fi
  mirror --dry-run --itemize-changes --stats "$@" >"$WORK/report" || exit
  # An empty line separates rsync's list of changes from its statistics.
  sed '/^$/,$d' "$WORK/report" |
    awk -v skip_top="$skip_top" -v skip_special="$skip_special" -f "$WORK/differences.awk" >>"$WORK/differences" ||
    exit
}

# Prints the number of regular files that rsync counted in the latest compare_trees.
files_in_report() {
  sed -n 's/^Number of files:.*reg: \([0-9]*\).*/\1/p' "$WORK/report" | grep . || echo 0
}

bytes_in_report() {
  sed -n 's/^Total file size: \([0-9]*\).*/\1/p' "$WORK/report" | grep . || echo 0
}

# Prints the number of the entries on stdin, and their bytes.
count_entries() {
  awk -F "$SEP" -f "$WORK/sizes.awk"
}

compare_batch() {
  compare_checksums "$1" >>"$WORK/differences"
}

# Compares the metadata of all files, and the bytes of those that have no entry in the record or in "patched".
# Sets DISTRUST instead if the list of files cannot be relied on.
compare_changed() {
  local files digest all read
  compare_trees
  files=$(files_in_report)
  list_both
  # rsync has counted the files too, so none can be missing from the list unnoticed.
  if ! [ "$(wc -l <"$WORK/files")" -eq "$files" ]; then
    DISTRUST='listing'
    return
  fi
  digest=$(sha256sum <"$WORK/files" | cut -c 1-64)
  # An earlier final pass has verified this very list, so every file that has a stamp is still verified.
  if [ "$digest" = "$EARLIER" ]; then grep -a "${SEP}s " "$WORK/files" >"$WORK/record"; fi
  all=$(count_entries <"$WORK/files")
  read=$(comm -23 "$WORK/files" "$WORK/record" | count_entries)
  merge "$WORK/record" "$WORK/patched" >"$WORK/trusted" || exit
  find_unverified "$WORK/trusted"
  each_batch compare_batch || exit
  SUMMARY="changed ${read% *} $files $digest ${read#* } ${all#* }"
}

compare_everything() {
  local files bytes
  progress verifying
  compare_trees --checksum
  files=$(files_in_report)
  bytes=$(bytes_in_report)
  SUMMARY="$DISTRUST $files $files - $bytes $bytes"
}

# Succeeds if the two volumes are the same and the new one is flushed. Ends the pass if that cannot be found out.
verify() {
  local flusher
  : >"$WORK/differences"
  flush &
  flusher=$!
  check_readable
  if [ -z "$DISTRUST" ]; then compare_changed; fi
  # This is not an "else", because compare_changed may have set DISTRUST.
  if [ -n "$DISTRUST" ]; then compare_everything; fi
  if has_extra_links; then
    echo "files are hard links of each other only in the copy" >>"$WORK/differences"
  fi
  wait "$flusher" || exit
  [ ! -s "$WORK/differences" ]
}

repair_batch() {
  on_batch "$1" transfer --checksum
}

# A file can change and keep its size and time, which is all that "copy" looks at. So a repair goes by checksums.
repair() {
  progress repairing
  if has_extra_links; then
    # Once the linked files are deleted, rsync creates them again with only the links of the old volume.
    at_target walk ! -type d -links +1 -print0 >"$WORK/linked" && at_target xargs -0 rm -f <"$WORK/linked"
  fi
  if [ -n "$DISTRUST" ]; then
    mirror --checksum
  else
    copy && each_batch repair_batch && copy
  fi
}

write_result() {
  if [ "$SKIP_LOST_AND_FOUND" = unread ]; then SUMMARY="$SUMMARY unread"; fi
  echo "$SUMMARY" >"$RESULT"
}
