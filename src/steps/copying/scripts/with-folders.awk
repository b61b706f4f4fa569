# Prints the path of each entry and of every folder above it, each only once.
{
  path = $1
  while (!(path in seen)) {
    seen[path] = 1
    print path
    # The pattern is a string. Between slashes, BusyBox's awk would take the escaped slash in the brackets to match a
    # backslash too.
    sub("/[^/]*$", "", path)
  }
}
