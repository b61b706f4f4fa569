# Prints the lines of rsync --itemize-changes that count as differences. The path starts in column 13.
#
#   skip_top      the top folder does not count, because this user cannot change its mode and time
#   skip_special  the user has agreed to lose sockets, pipes and devices
skip_top && substr($0, 13) == "./" { next }
skip_special && /^skipping non-regular file / { next }
{ print }
