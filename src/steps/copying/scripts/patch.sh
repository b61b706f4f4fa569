# Patches large files that both volumes have: only the blocks that differ are written.
#
# rsync's sender takes a checksum of the whole file as it reads it. Its receiver takes one of the blocks that it keeps,
# as it reads them from the new volume, and of those that it writes. rsync fails unless the two are equal.

# A smaller file is copied whole in a moment, and then read back.
LARGE_BYTES=$((1024 * 1024))
# One rsync reads a file's copy and then its original, so it takes several to keep both disks busy.
PATCH_JOBS=4
# rsync tries each file against every pattern, so a long list of patterns would cost more than it saves.
MAX_EXCLUDED=2000

# Deals the files that are to be patched out to the jobs, and prints the sum of their sizes. See choose-patches.awk.
choose_patches() {
  local lister
  at_target list_large_files t "$LARGE_BYTES" >"$WORK/of-target" &
  lister=$!
  ask_source list_large_files s "$LARGE_BYTES" >"$WORK/of-source"
  wait "$lister"
  pair_lists | awk -F "$SEP" -v folder="$WORK/jobs" -v jobs="$PATCH_JOBS" -f "$WORK/choose-patches.awk"
}

# Patches the files of the job $1. If rsync has proved them all, writes their entries to the file "$1.done".
run_patch_job() {
  local job="$1"
  # With --sparse, rsync would punch every run of zeros again, and its checksum does not cover where those holes end up.
  # Without it, a hole that both files have stays a hole.
  on_batch "$job" transfer --no-sparse --no-whole-file --ignore-times --no-implied-dirs \
    --block-size="$(cat "$job.block-size")" --info=progress2 >"$job.meter" 2>/dev/null || return
  cut -d "$SEP" -f 1 "$job" | at_target stamp_paths t '|%b' |
    awk -F "$SEP" -v filled="$job.filled" -f "$WORK/patched.awk" - "$job" >"$job.done"
  # A sparse file whose holes were filled gets another time, so that "copy" copies it again, with its holes.
  if [ -s "$job.filled" ]; then tr '\n' '\000' <"$job.filled" | at_target xargs -0 touch -c; fi
}

bytes_patched() {
  local meter
  for meter in "$WORK/jobs"/*.meter; do last_count "$meter" 0; done | awk -f "$WORK/sum.awk"
}

# Writes the sorted file "patched", which has an entry for each file that was patched. record.sh describes entries.
# A failure here does no harm: the file gets no entry, so it is copied and compared like any other.
patch_large_files() {
  local total began reporter job workers=''
  : >"$WORK/patched"
  # With a distrusted record every file is compared afterwards, so a patch would only add reads.
  if [ -n "$DISTRUST" ] || target_is_empty; then return 0; fi
  rm -rf "$WORK/jobs" && mkdir "$WORK/jobs" || exit
  total=$(choose_patches)
  [ "${total:-0}" != 0 ] || return 0

  began=$(now_ms)
  report_meter "$total" bytes_patched &
  reporter=$!
  for job in "$WORK/jobs"/job?; do
    run_patch_job "$job" &
    workers="$workers $!"
  done
  # shellcheck disable=SC2086 # This is a list of numbers.
  wait $workers
  stop_meter "$reporter"
  cat "$WORK/jobs"/*.done 2>/dev/null | sort_in_runs >"$WORK/patched" || exit
  if [ -s "$WORK/patched" ]; then note_timing patch "$began" "$total"; fi
}

# Prints rsync's patterns for the patched files, except for names that it would not take literally.
patched_patterns() {
  cut -d "$SEP" -f 1 "$WORK/patched" | grep -a -v -e '[[*?\\]' -e '[[:cntrl:]]' | head -n "$MAX_EXCLUDED" | cut -c 2-
}
