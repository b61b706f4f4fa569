# The application of a rehearsal. DISK is where the pod has mounted its claim. records.ts reads what this prints.
#
# A record is a file of random bytes, named records/NUMBER-WRITER. It counts once the file "index" has its SHA-256.
# Every start of this script is another WRITER.
set -u
umask 077

for tool in awk cut grep head mkdir sha256sum sleep sync tail; do
  command -v "$tool" >/dev/null || {
    echo "the image has no $tool"
    exit "$EXIT_NO_TOOL"
  }
done
[ "$MODE" = write ] || exit 0

writer=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-8)

# A record is acknowledged in the log, which is not on the disk, and only after it has been flushed.
write_record() {
  file="records/$1-$writer"
  head -c 1024 /dev/urandom >"$file" && sha256sum "$file" >>index && sync "$file" index &&
    echo "wrote $writer $1"
}

# Prints how many lines the index has, and then its unbroken runs, each as WRITER:FIRST-LAST.
list_runs() {
  awk '
    { split($2, name, "[/-]") }
    name[3] "" != writer || name[2] != last + 1 {
      if (NR > 1) runs = runs last
      writer = name[3] ""
      runs = runs " " writer ":" name[2] "-"
    }
    { last = name[2] }
    END { print NR runs last }
  ' index
}

check_records() {
  echo "checked $writer $1 $(sha256sum -c index 2>/dev/null | grep -c ': OK$') $(list_runs)"
}

# Like a database, this reads where the records end only when it starts. So a second writer repeats its numbers.
last_number() {
  tail -n 1 index 2>/dev/null | awk '{ split($2, name, "[/-]"); last = name[2] } END { print last + 0 }'
}

# The shell handles a signal at once only in "wait".
rest() {
  sleep "$1" &
  wait $!
}

write_until_stopped() {
  cd "$DISK" && mkdir -p records || return
  number=$(last_number)
  while [ -z "$stopping" ]; do
    number=$((number + 1))
    write_record "$number" || return
    [ $((number % 2)) -eq 1 ] || check_records "$number"
    rest 0.5
  done
  return 0
}

stopping=
trap 'stopping=yes' TERM
# After a failure the pod stays, so that its log can be read.
write_until_stopped || echo "failed $writer"
while [ -z "$stopping" ]; do rest 1; done
echo "stopped $writer"
