// Whoever can edit a journal may have no rights where its copy goes. So before the first run opens its journal, it leaves
// a Secret at the destination, with a digest of all that the operation may do there. No later run writes there without it.
import { createHash } from 'node:crypto';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { withLabels } from '../../kube/objects/metadata.ts';
import type { ObjectsByKind } from '../../kube/objects/types.ts';
import { canonical, sameJson } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import type { Destination } from '../../steps/copy-to/destination.ts';
import { permitOf, PERMIT_TYPE } from '../../steps/copy-to/drop-permit.ts';

export function destinationsIn(steps: PlannedStep[]): Destination[] {
  return distinctBy(
    steps.flatMap((step) => ('destination' in step ? step.destination : [])),
    canonical,
  );
}

/** Undefined for steps that lack the one which deletes it. */
export function permitFor({
  runPlan: { steps, journal },
  objects,
  labels,
}: PreparedOperation): ObjectsByKind['Secret'] | undefined {
  const drop = steps.find((step) => step.action === 'drop-permit');
  if (!drop) return undefined;
  const allowed = destinationsIn(steps).map((at) =>
    canonical([
      at,
      Object.entries(at.manifests)
        .sort()
        .flatMap(([, key]) => (key && objects[key]) || []),
    ]),
  );
  const digest = createHash('sha256')
    .update(canonical([journal, allowed.sort()]))
    .digest('base64');
  const { name, namespace } = permitOf(drop.destination);
  return withLabels(
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name, namespace },
      type: PERMIT_TYPE,
      immutable: true,
      data: { digest },
    },
    labels,
  );
}

export async function isPermitted(
  cluster: Cluster,
  permit: ObjectsByKind['Secret'] | undefined,
): Promise<boolean> {
  const live = permit && (await cluster.get(refOf<'Secret'>(permit)));
  return live?.type === PERMIT_TYPE && sameJson(live.data, permit?.data);
}

/** A run that died before it opened its journal may have left a permit of this name. */
export async function grant(cluster: Cluster, permit: ObjectsByKind['Secret']): Promise<void> {
  if ((await ignoreStatus([409], cluster.create(permit))) ?? (await isPermitted(cluster, permit))) return;
  const earlier = await cluster.get(refOf<'Secret'>(permit));
  if (earlier?.type === PERMIT_TYPE) await cluster.delete(earlier);
  await cluster.create(permit);
}
