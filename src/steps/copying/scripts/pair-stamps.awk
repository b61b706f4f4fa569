# Joins the two volumes' lists of files into entries: a path, its stamp on the old volume, and its stamp on the new one.
# The input is both lists sorted together, so a path's line with side "s" comes just before its line with side "t".
# A file that the new volume lacks gets an empty second stamp. A file that only the new volume has gets no entry.

function print_pending(target_stamp) {
  if (path != "") print path FS source_stamp FS target_stamp
  path = ""
}

$2 ~ /^s/ {
  print_pending("")
  path = $1
  source_stamp = $2
  next
}

$1 == path { print_pending($2) }

END { print_pending("") }
