export const IS_ROOT = process.getuid?.() === 0;

/**
 * Shell functions to put before a copy pod's script. Only root can give a file away, so for any other user they
 * pretend that the script's trial `chown` worked. The copy itself is real, of files that all have one owner.
 */
export const PRETEND_CHOWN = IS_ROOT
  ? ''
  : `chown() { owner=$1; }
stat() { if [ "$2" = '%u:%g %a' ]; then command stat -c "$owner %a" "$3"; else command stat "$@"; fi; }
`;
