// Admission judges from caches, and says in no other way than by its answers when those have caught up.
import { pod } from './by-hand.ts';

export const PROBE_POD = { apiVersion: 'v1', ...pod('probe', 'none') };

export async function untilRejected(lab, body, words) {
  let answer = '';
  while (!answer.includes(words))
    answer = await lab.api
      .request('POST', lab.api.path(body.kind), { body, query: { dryRun: 'All' } })
      .then(() => '', String);
}

export async function enforceRestricted(lab) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await lab.api.patch('Namespace', lab.namespace, { metadata: { labels } });
  await untilRejected(lab, PROBE_POD, 'violates PodSecurity');
}

/** More than the changes that a quota's status goes through, so that the last denial comes with none. */
const DENIALS = 4;

/** A proxy hook that denies the first creations of a resource, as admission does from an old copy of a quota. */
export function lagsBehindQuota(resource) {
  const body = {
    kind: 'Status',
    code: 403,
    reason: 'Forbidden',
    message: 'forbidden: exceeded quota: stale',
  };
  let denied = 0;
  return (request, exchange) => {
    const creates = request.isWrite && request.verb === 'create' && request.resource === resource;
    if (creates && denied++ < DENIALS) exchange.respond(403, { body });
  };
}
