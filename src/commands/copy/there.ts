import { Cluster } from '../../kube/client/cluster.ts';
import type { Finding } from '../../lib/findings.ts';
import { inContext } from '../../lib/shell.ts';
import { identityOf } from '../../workflow/saved-plan/save.ts';
import { type CopyRequest, placeOf } from './request.ts';

/** A finding that is about the destination says so, and its commands are aimed there. */
export function atDestination(request: CopyRequest, found: Finding): Finding {
  const place = placeOf(request);
  if (!place) return found;
  return {
    ...found,
    object: `${found.object || 'the destination'}${place}`,
    fix: found.fix.map((line) => inContext(request.toContext, line)),
  };
}

/** A context's name can mean another cluster on another machine, so a cluster is known by this. */
export async function identify(cluster: Cluster): Promise<string> {
  const { id, server } = await identityOf(cluster);
  return id ?? server;
}
