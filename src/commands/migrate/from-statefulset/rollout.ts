import { switchSettings, servicesAfter } from '../dependencies.ts';
import type { Draft } from '../draft.ts';
import { newVersion, createDependencies } from '../new-version.ts';
import type { MigrateRequest } from '../request.ts';
import { replaceServices } from '../services.ts';
import { type ClusterState, volumeOf, all } from '../../../kube/objects/cluster-state.ts';
import { refOf, kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { belongsTo, mayHoldVolumes } from '../../../kube/objects/pods.ts';
import type { StatefulSet, KubeObject } from '../../../kube/objects/types.ts';
import { podSpecOf, isOfAbsentReplica } from '../../../kube/objects/workloads.ts';
import { type Finding, warning, info } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { PlanBuilder, manifestKey } from '../../../planning/builder.ts';
import { claimSettled, volumeHasUsableNode } from '../../../planning/checks/claims.ts';
import { podsFitQuota } from '../../../planning/checks/quota.ts';
import { referencesExist, restartEffects } from '../../../planning/checks/workload.ts';
import { withClaimTemplates } from '../../../storage/manifests/statefulsets.ts';
import { servicesFollow } from './checks.ts';
import { recreateAroundPods } from './same-pods.ts';

/** The variants under which the plan stores the StatefulSet with its new pod template, and with its old one. */
const NEW_PODS = 'new-pods';
const OLD_PODS = 'old-pods';

/** What a rollout shares with a stop: the new pod must be able to start, and the old one takes its scratch files along. */
function checkRollout(
  state: ClusterState,
  original: StatefulSet,
  { replacement, claims }: Draft,
  created: KubeObject[],
): Finding[] {
  const pod = podSpecOf(replacement);
  const volumes = claims
    .filter(({ newName }) => !isOfAbsentReplica(original, newName))
    .flatMap(({ claim }) => volumeOf(state, claim) ?? []);
  const oldPods = all(state, 'Pod').filter((one) => belongsTo(one, refOf(original)) && mayHoldVolumes(one));
  const outage =
    original.spec.replicas === 1
      ? 'Its only pod is replaced, so the application is down until the new pod is Ready.'
      : 'Its pods are replaced one at a time, as in any rollout.';
  return [
    info('application-changes', kindName(original), outage),
    ...referencesExist(state, pod, created.map(kindName)),
    ...claims.flatMap(({ claim }) => claimSettled(state, claim)),
    ...volumes.flatMap((volume) => volumeHasUsableNode(state, volume, pod)),
    ...podsFitQuota(
      state,
      oldPods.map(() => pod),
      oldPods.map(({ spec }) => spec),
    ),
    ...restartEffects(kindName(original), pod, volumes, podSpecOf(original)),
  ];
}

/** Gives the StatefulSet its immutable fields around its pods, and then has its controller replace them one by one. */
export function recreateAndRoll(
  builder: PlanBuilder,
  state: ClusterState,
  original: StatefulSet,
  draft: Draft,
  { request, manifests }: { request: MigrateRequest; manifests: KubeObject[] },
): void {
  const { replacement } = draft;
  const { dependencies, findings } = newVersion(state, original, draft, manifests);
  builder.findings.push(
    ...findings,
    ...checkRollout(state, original, draft, [...dependencies.missing, ...dependencies.newClaims]),
    ...servicesFollow(servicesAfter(state, manifests, replacement), original, replacement),
  );
  const statefulSet = refOf<'StatefulSet'>(original);
  const forth = manifestKey(statefulSet, NEW_PODS);
  const back = manifestKey(statefulSet, OLD_PODS);
  recreateAroundPods(builder, state, original, draft, { request, rolledTo: [forth, back] });
  builder.manifest(replacement, { variant: NEW_PODS });
  builder.manifest(withClaimTemplates(original, original.spec.volumeClaimTemplates), { variant: OLD_PODS });
  createDependencies(builder, original, dependencies);
  switchSettings(builder, dependencies, 'start');
  replaceServices(builder, state, original, dependencies.replacedServices);
  const claims = Object.fromEntries(
    draft.claims.map(({ claim }) => [claim.metadata.name, claim.spec.volumeName ?? '']),
  );
  builder.add('start', { action: 'roll', workload: statefulSet, manifest: forth, claims });
  // The pods go back first. A StatefulSet that is created again in the middle of a rollout forgets where it was.
  builder.addRollback(
    'stop',
    { action: 'roll', workload: statefulSet, manifest: back, claims: {}, back: true },
    { since: 'start' },
  );
  const message =
    'It gets the pod template that it had before the migration. Any later edit of that template is lost.';
  builder.undoWarnings.push(
    warning('edited-since', kindName(original), message, [
      'To keep a copy:',
      shell`kubectl get ${kubectlArgs(original)} -o yaml`,
    ]),
  );
  builder.notes.push(
    `Every pod of ${kindName(original)} has been replaced, and is Ready on the volumes that it had.`,
  );
}
