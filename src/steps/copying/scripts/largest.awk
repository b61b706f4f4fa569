# Prints the path of the largest file that both volumes have, if it has at least "least" bytes.
split($3, stamp, " ") > 3 && stamp[4] + 0 >= least + 0 {
  least = stamp[4]
  path = $1
}
END { if (path != "") print path }
