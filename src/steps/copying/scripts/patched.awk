# Usage: awk -f patched.awk AFTER JOB
#
# Prints the entries of a job's files, which rsync has patched.
#
#   AFTER   their stamps on the new volume, each followed by "|" and the sectors that the file takes
#   JOB     the lines of choose-patches.awk
#   filled  the file that receives the paths of sparse files whose copies now take too much room

NF == 2 {
  after[$1] = $2
  next
}

split(after[$1], copy, "|") != 2 { next }

$3 != "" && copy[2] + 0 > $3 + 0 {
  print $1 >filled
  next
}

{ print $1 FS $2 FS copy[1] }
