# Prints the lines of rsync --itemize-changes that count as differences. The path starts in column 13.
# If "as_owner" is set, the top folder does not count, because that user cannot change its mode and time.
as_owner && substr($0, 13) == "./" { next }
{ print }
