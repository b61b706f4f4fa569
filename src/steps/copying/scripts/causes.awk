# Reads rsync's errors, or the differences that a comparison has left. Prints a word of protocol.ts's CAUSES for each
# line that has a known cause.

# rsync ends the line of a failed system call with the error's number. These are EPERM, ENOSYS and EOPNOTSUPP.
/ \((1|38|95)\)$/ {
  sub(/^rsync: (\[[a-z]+\] )?/, "")
  if (/^(chown|chgrp) /) print "owners"
  else if (/^failed to set permissions /) print "modes"
  else if (/^failed to set times /) print "times"
  else if (/^set_acl: /) print "acls"
  else if (/^rsync_xal_set: /) print "xattrs"
  else if (/^link /) print "hard-links"
  else if (/^symlink /) print "symlinks"
  else if (/^mknod /) print "special-files"
  next
}

/^rsync: (\[sender\] |send_files ).* \(13\)$/ { print "unreadable" }

/^skipping non-regular file / { print "special-files" }

# The time is all that differs.
/^.[fdL]\.\.t\.\.\.\.\.\. / { print "times" }
