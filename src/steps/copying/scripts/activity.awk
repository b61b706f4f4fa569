# Reads the lines of /proc/PID/stat. Prints a number that changes whenever a process starts, ends, reads, writes or
# computes. It counts the processes in the file "watched" and all below them, but not those in "unwatched".
#
#   folder  has those two files
#   asker   the process that answers this question, which is no work of the copy

BEGIN {
  while ((getline pid <(folder "/watched")) > 0) counts[pid] = 1
  while ((getline pid <(folder "/unwatched")) > 0) counts[pid] = 0
  counts[asker] = 0
}

{
  pid = $1
  # The name of the process, in brackets, may hold spaces.
  sub(/^.*\) /, "")
  parent[pid] = $2
  ticks[pid] = $12 + $13
}

function is_watched(pid) {
  while (!(pid in counts)) {
    if (!(pid in parent)) return 0
    pid = parent[pid]
  }
  return counts[pid]
}

END {
  for (pid in ticks) {
    if (!is_watched(pid)) continue
    total += pid + ticks[pid]
    file = "/proc/" pid "/io"
    while ((getline <file) > 0) if (/^[rw]char:/) total += $2
    close(file)
  }
  printf "%.0f\n", total
}
