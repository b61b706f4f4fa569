# Shows that two volumes lead to one disk. DISK is where the pod has mounted one of them.
# The marks of an operation are empty files, which fit on a full disk. Their names start with MARKS.

set -eu

remove_marks() {
  rm -f -- "$DISK/$MARKS"*
}

case $MODE in
try)
  command -v rm grep touch >/dev/null || exit "$EXIT_NO_TOOL"
  ;;
mark)
  remove_marks || exit "$EXIT_UNWRITABLE"
  touch -- "$DISK/$MARKS$TOKEN" || exit "$EXIT_UNWRITABLE"
  ;;
find)
  [ -f "$DISK/$MARKS$TOKEN" ] || exit "$EXIT_OTHER_DISK"
  remove_marks || exit "$EXIT_UNWRITABLE"
  ;;
unmark)
  remove_marks || exit "$EXIT_UNWRITABLE"
  ;;
expect)
  [ -f "$DISK/$1" ] || exit "$EXIT_OTHER_DISK"
  grep -q -w -F -e "$2" -- "$DISK/$1" || exit "$EXIT_OTHER_DISK"
  ;;
*)
  exit 1
  ;;
esac
