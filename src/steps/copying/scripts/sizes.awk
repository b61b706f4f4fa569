# Prints the number of entries, and the sum of their files' sizes on the old volume.
{
  split($2, stamp, " ")
  bytes += stamp[4]
}
END { printf "%.0f %.0f\n", NR, bytes }
