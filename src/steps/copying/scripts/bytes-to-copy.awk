# Prints how many bytes rsync --dry-run --stats would copy, or 0 if rsync did not say.
/^Total transferred file size/ { bytes = $5 }
END { print bytes ? bytes : 0 }
