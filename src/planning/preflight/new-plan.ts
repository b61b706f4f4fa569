import { conflictingOperations } from '../../engine/journal/conflicts.ts';
import type { Plan } from '../../engine/plan/plan.ts';
import type { RunPlan } from '../../engine/run-plan.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { KINDS, type Kind, type Permission, ADVISORY_KINDS } from '../../kube/objects/kinds.ts';
import type { Marks } from '../../kube/objects/metadata.ts';
import { hasErrors, warning, type Finding, withoutRepeats } from '../../lib/findings.ts';
import { checkSharedStorage, needsAllVolumes } from '../checks/shared-storage.ts';
import { journalFits } from './journal-size.ts';
import { checkComeback } from './other-pods.ts';
import { missingPermissions, permissionsFor, permissionToRead } from './permissions.ts';
import { ServerDryRun } from './server-dry-run.ts';
import { serverTooOld } from './server-version.ts';

/** A plan made without these kinds could be wrong. Any other unreadable kind only skips some checks. */
const ESSENTIAL: Kind[] = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Deployment',
  'StatefulSet',
  'Pod',
  'Service',
  'Node',
];

function checkUnreadableKinds(
  state: ClusterState,
  { steps }: Plan,
): {
  needed: Permission[];
  findings: Finding[];
} {
  const { unreadable, namespace, cannotListVolumes } = state;
  const needed = unreadable
    .filter((kind) => ESSENTIAL.includes(kind))
    .map((kind) => permissionToRead(kind, namespace));
  const unchecked = unreadable
    .filter((kind) => !ESSENTIAL.includes(kind) && !ADVISORY_KINDS.includes(kind))
    .map((kind) => KINDS[kind].plural);
  if (cannotListVolumes && needsAllVolumes(state, steps))
    needed.push({ verb: 'list', kind: 'PersistentVolume' });
  else if (cannotListVolumes && steps.length > 0) unchecked.push('the list of persistentvolumes');
  const message = `You may not read ${unchecked.sort().join(', ')}, so the checks that need them were not made.`;
  return { needed, findings: unchecked.length > 0 ? [warning('checks-incomplete', '', message)] : [] };
}

/** The plan's findings, plus the checks that need the API server: permissions, conflicts and the server dry run. */
export async function checkNewPlan(
  cluster: Cluster,
  state: ClusterState,
  plan: Plan,
  runPlan: RunPlan,
  options: { dryRun?: string; labels?: Marks['labels'] },
): Promise<Finding[]> {
  const { needed, findings: incomplete } = checkUnreadableKinds(state, plan);
  const hasWork = plan.steps.length > 0;
  const [tooOld, denied, conflicts] = await Promise.all([
    hasWork ? serverTooOld(cluster) : [],
    missingPermissions(cluster, [...needed, ...(hasWork ? permissionsFor(runPlan) : [])], plan),
    conflictingOperations(cluster, plan.steps),
  ]);
  const shared = checkSharedStorage(state, plan.steps);
  const tooLarge = hasWork ? journalFits(plan) : [];
  const findings = [
    ...tooOld,
    ...plan.findings,
    ...shared,
    ...denied,
    ...conflicts,
    ...incomplete,
    ...tooLarge,
  ];
  if (hasWork && !hasErrors(findings))
    findings.push(
      ...(await checkComeback(cluster, state, { plan, steps: runPlan.steps, rollingBack: false })),
    );
  // After an error, a server dry run would mostly report the same problem again.
  if (hasErrors(findings) || !hasWork || options.dryRun === 'client') return findings;
  const dryRun = new ServerDryRun(cluster, plan, options);
  const rejected = await Promise.all([dryRun.ofJournal(runPlan.journal), dryRun.ofSteps(runPlan.steps)]);
  return [...findings, ...withoutRepeats(rejected.flat())];
}
