# Prints how many bytes and files rsync --dry-run --stats would copy, or zeros if rsync did not say.
/^Total transferred file size/ { bytes = $5 }
/^Number of regular files transferred/ { files = $6 }
END { print (bytes ? bytes : 0), (files ? files : 0) }
