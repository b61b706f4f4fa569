# Usage: awk -f estimate.awk TIMINGS UNVERIFIED VERIFIED
#
# Prints "estimate", the milliseconds that the final pass should take, and the bytes and files that it should read.
#
#   TIMINGS     the lines of estimate.sh, of these kinds:
#                 began                     when the move's first pass began, by the clock of the old volume's node
#                 copy, compare, patch      the three ways in which a pass reads files
#                 prepare, list, walk       work that the final pass does however little has changed
#                 read-source, read-target  a read that bypassed the page cache
#   UNVERIFIED  the entries that are not in the record
#   VERIFIED    the other entries
#   now         the time on the old volume's node
#   distrust    not empty if the final pass will compare every file, and patch none
#   large       the size from which a file is patched
#   little      the least work from which a speed can be told

BEGIN {
  # A database may write a file only at its checkpoints, and when it stops. This is two of PostgreSQL's intervals.
  RECENT_SECONDS = 600
  # Copying or comparing a file takes about as long as this many more bytes would.
  BYTES_PER_FILE = 65536
  # A patch reads as many bytes as a copy reads and writes. If it seemed much quicker, the page cache had the files.
  LEAST_PATCH_SHARE = 2 / 3
  # This is 100 MB a second. It is used only if the volume has held next to nothing until now.
  UNMEASURED_MS_PER_BYTE = 0.00001
}

function max(a, b) {
  return a > b ? a : b
}

# Counts the current entry in a group of files. "way" is a local variable.
function add(group,    way) {
  way = size >= large + 0 && $3 != "" && distrust == "" ? "patch" : "copy"
  bytes[group, way] += size
  files[group, way]++
  if (way == "patch") largest[group] = max(largest[group] + 0, size)
}

# The sum of "bytes" or "files" over the files that will have changed by the stop.
function changed(amounts, way) {
  return amounts["changing", way] + (is_active ? amounts["recent", way] : 0)
}

function ms_per_byte(kind, otherwise) {
  return weight[kind] >= little + 0 ? ms[kind] / weight[kind] : otherwise
}

FILENAME == ARGV[1] {
  split($0, timing, " ")
  ms[timing[1]] += timing[2]
  weight[timing[1]] += timing[3] + timing[4] * BYTES_PER_FILE
  next
}

{
  split($2, stamp, " ")
  size = stamp[4] + 0
  all_bytes += size
  all_files++
  is_recent = stamp[3] + 0 >= now - RECENT_SECONDS
  is_changing = is_recent && stamp[3] + 0 > ms["began"]
  if (is_changing) is_active = 1

  if (is_changing || $3 == "" || (FILENAME == ARGV[2] && distrust == "")) add("changing")
  # A first pass can be too short to see a checkpoint. So if the application writes at all, the large files that it
  # wrote just before the move count too.
  else if (is_recent && size >= large + 0) add("recent")
}

END {
  source = ms_per_byte("read-source", 0)
  target = ms_per_byte("read-target", 0)
  disk = max(source, target)
  copy = max(ms_per_byte("copy", ms_per_byte("compare", UNMEASURED_MS_PER_BYTE)), disk)
  compare = max(ms_per_byte("compare", copy), disk)

  patched = changed(bytes, "patch")
  # With several files, the disks and the checksums work side by side. For each file, one follows the other.
  in_turn = source + target + copy
  longest = max(largest["changing"] + 0, is_active ? largest["recent"] + 0 : 0) * in_turn
  patch = max(ms_per_byte("patch", compare), max(disk, copy * LEAST_PATCH_SHARE))
  total = max(patched * patch, longest)

  total += (changed(bytes, "copy") + changed(files, "copy") * BYTES_PER_FILE) * copy
  read_bytes = distrust == "" ? changed(bytes, "copy") : all_bytes
  read_files = distrust == "" ? changed(files, "copy") : all_files
  total += (read_bytes + read_files * BYTES_PER_FILE) * compare

  # rsync walks both trees to copy and again to verify. They are listed to patch and again to verify.
  total += ms["prepare"] + 2 * ms["walk"] + 2 * ms["list"]
  # A limit of 0 must stop nothing, however coarse the clock is.
  total = max(total, 100)
  printf "estimate %.0f %.0f %.0f\n", total, read_bytes + patched, read_files + changed(files, "patch")
}
