# Writes entries to files in "folder", and starts another file after "max_files" entries or "max_bytes" of data.
# Prints the number of entries and their weight, which is their size plus "bytes_per_file" for each.

NR == 1 || files == max_files || bytes >= max_bytes {
  close(batch)
  # The zeros make the shell list the batches in this order, which keeps their entries sorted.
  batch = sprintf("%s/%09d", folder, NR)
  files = bytes = 0
}

{
  print >batch
  split($2, stamp, " ")
  size = stamp[4]
  files++
  bytes += size
  weight += size + bytes_per_file
}

END { printf "%.0f %.0f\n", NR, weight }
