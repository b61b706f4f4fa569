import { UsageError } from '../../lib/errors.ts';
import type { UserEntry } from './kubeconfig-schema.ts';
import type { ConnectionOptions } from './transport.ts';

/** As in kubectl, each of --as, --as-uid and --as-group overrides only the matching field of the kubeconfig. */
export function impersonationHeaders(user: UserEntry, options: ConnectionOptions): Record<string, string[]> {
  const name = options.as || user.as;
  const uid = options.asUid || user['as-uid'];
  const groups = options.asGroups?.length ? options.asGroups : (user['as-groups'] ?? []);
  const extra = Object.entries(user['as-user-extra'] ?? {});
  if (!name) {
    if (!uid && groups.length === 0 && extra.length === 0) return {};
    throw new UsageError('Impersonating a group or a uid needs a user too.', ['Add --as USER.']);
  }
  const headers: [string, string[]][] = [
    ['Impersonate-User', [name]],
    ['Impersonate-Uid', uid ? [uid] : []],
    ['Impersonate-Group', groups],
    ...extra.map(([key, values]): [string, string[]] => [`Impersonate-Extra-${escapeKey(key)}`, values]),
  ];
  return Object.fromEntries(headers.map(([header, values]) => [header, values.map(headerValue)]));
}

function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}

function headerValue(text: string): string {
  if (/\p{Cc}/u.test(text)) {
    throw new UsageError('A name to impersonate holds a control character.', ['Check --as and --as-group.']);
  }
  // Node writes headers as Latin-1, and the API server reads them as UTF-8.
  return Buffer.from(text).toString('latin1');
}
