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
