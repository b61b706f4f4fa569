# Prints the latest byte count in the output of rsync --info=progress2, whose lines start like "32768  12%".
# The variable "bytes" starts as the previous count, which stands if rsync has reported nothing since.
$2 ~ /%$/ { bytes = $1 }
END { print bytes }
