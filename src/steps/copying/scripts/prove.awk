# Usage: awk -f prove.awk COMPARED AFTER BATCH
#
# Prints the entries of a batch that a comparison has proved, although the application was running meanwhile.
#
#   COMPARED  rsync's line for each file, which starts with ".f" if the checksums were equal and with ">f" if not
#   AFTER     the stamps of the old volume's files and folders, taken after the comparison
#   BATCH     the entries, whose stamps were taken before the comparison
#   listed    the time on the old volume's node just before the entries' stamps were taken
#   began     the time on that node just before the comparison
#   stale     the file that receives the entries of files that have not changed, and yet differ from their copies

# The pattern is a string for the reason given in with-folders.awk.
function parent(path) {
  sub("/[^/]*$", "", path)
  return path
}

# A second change within one tick of the clock would leave ctime as it is. So a stamp can be relied on only if its
# ctime was well in the past at the given time. "fields" is a local variable.
function is_older(stamp, time,    fields) {
  return split(stamp, fields, " ") > 3 && fields[3] + 0 < time - 1
}

# Renaming a folder puts other files under a path without touching those files. It sets the ctime of the folder and of
# its parent, so a folder has stayed in place if either of the two is old. "folder" is a local variable.
function may_have_moved(path,    folder) {
  for (folder = parent(path); folder != "."; folder = parent(folder)) {
    if (after[folder] == "") return 1
    if (!is_older(after[folder], began) && !is_older(after[parent(folder)], began)) return 1
  }
  return 0
}

FILENAME == ARGV[1] {
  outcome["./" substr($0, 13)] = substr($0, 1, 2)
  next
}

FILENAME == ARGV[2] {
  after[$1] = $2
  next
}

# This file was too new when it was listed, so its stamp might not show a change.
!is_older($2, listed) { next }

# This file has changed since it was listed.
after[$1] != $2 { next }

# rsync writes some characters of a name as \#ooo, so a name with that text might get another file's outcome.
index($1, "\\#") { next }

outcome[$1] == ">f" { print >stale }

outcome[$1] == ".f" && !may_have_moved($1) { print }
