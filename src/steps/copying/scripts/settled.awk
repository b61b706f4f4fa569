# Prints the entries of a batch that are worth comparing while the application runs, and adds their weight to "timings".
#
#   listed  the time on the old volume's node just before the entries' stamps were taken
#   copied  the time on that node when this round began to copy
#   large   the size from which a file is patched

{
  split($2, stamp, " ")
  ctime = stamp[3] + 0
  size = stamp[4] + 0
}

# prove.awk would not accept this stamp.
ctime >= listed - 1 { next }

# This file is likely to differ again. The next patch finds out how.
size >= large + 0 && ctime > copied + 0 { next }

{
  print
  files++
  bytes += size
}

END { printf "compare 0 %.0f %.0f\n", bytes, files >>timings }
