# Usage: sh list-line-breaks.sh RESERVED SUFFIX PATH...
#
# Prints one line for each regular file at or below the PATHs, unless it matches the pattern RESERVED.
# A line break in a path is written as \002, and each line ends with SUFFIX.
reserved=$1
suffix=$2
shift 2
find "$@" -type f ! -path "$reserved" -print0 | tr '\n\000' '\002\n' | sed "s/\$/$suffix/"
