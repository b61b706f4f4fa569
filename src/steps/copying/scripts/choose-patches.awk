# Reads the paired lines of list_large_files, and deals the files that are worth patching out to "jobs" files in
# "folder". Prints the sum of their sizes.
#
# A job's line has a path, its stamp on the old volume and, for a sparse file, how many sectors its copy may take.

BEGIN {
  SECTOR = 512
  # A block is a database's page, unless the file is so large that the blocks' checksums would take much memory.
  MIN_BLOCK = 8192
  MAX_BLOCK = 131072
  BLOCKS_PER_FILE = 262144
  # A patch writes whole blocks, so it may fill a little more of a hole than the application did.
  SPARE_SECTORS = 2048
  SPARE_SHARE = 0.01
}

$3 == "" { next }

{
  split($2, old, "|")
  split($3, new, "|")
  split(old[1], stamp, " ")
  size = stamp[4] + 0
  split(new[1], stamp, " ")
  size_of_copy = stamp[4] + 0
  is_sparse = old[2] * SECTOR < size
}

size == size_of_copy && old[3] == new[3] { next }

# rsync looks for a matching block at every byte of new data, which is slower than copying it.
size > 2 * size_of_copy { next }

# A patch would write out all the zeros of a new hole at the end.
is_sparse && size > size_of_copy { next }

{
  job = 1
  for (other = 2; other <= jobs; other++) if (load[other] + 0 < load[job] + 0) job = other
  load[job] += size
  total += size
  if (size > largest[job] + 0) largest[job] = size
  room = is_sparse ? sprintf("%.0f", old[2] * (1 + SPARE_SHARE) + SPARE_SECTORS) : ""
  file = folder "/job" job
  print $1 FS old[1] FS room >file
}

END {
  for (job in largest) {
    block = MIN_BLOCK
    while (block < MAX_BLOCK && block * BLOCKS_PER_FILE < largest[job]) block *= 2
    file = folder "/job" job ".block-size"
    print block >file
  }
  printf "%.0f\n", total
}
