import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import {
  allNamespacesFlag,
  confirmFlags,
  labelFlag,
  outputFlag,
  selectorFlag,
  waitFlags,
  writeOptions,
  type WriteOptions,
} from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { kindName, type Ref, refKey, refOf } from '../../kube/objects/kinds.ts';
import { UsageError } from '../../lib/errors.ts';
import { sameJson } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import { shell } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { prepareOperations } from '../../workflow/prepare.ts';
import { selectionOf, type Selection } from '../../workflow/selection.ts';
import { saveAsOperands, withWholeName } from '../../workflow/volume-names.ts';
import { retainOperation } from './operation.ts';
import type { RetainRequest } from './request.ts';

/** Keeps a journal well within the size of a ConfigMap. */
const TARGETS_PER_OPERATION = 100;

/** The namespace for the target's journal. A Bound volume uses that of its claim. */
async function journalNamespace({ cluster }: Session, target: Ref): Promise<string> {
  if (target.namespace) return target.namespace;
  const volume = await cluster.get({ kind: 'PersistentVolume', name: target.name });
  return (
    (volume?.status?.phase === 'Bound' ? volume.spec.claimRef?.namespace : undefined) ?? cluster.namespace
  );
}

async function namedTargets(session: Session, names: string[]): Promise<Ref[]> {
  const kinds = ['PersistentVolume', 'PersistentVolumeClaim', 'Deployment', 'StatefulSet'] as const;
  const typed = parseTargets(names, kinds, session.cluster.namespace);
  const targets: Ref[] = [];
  for (const target of typed) targets.push(await withWholeName(session, target));
  if (!sameJson(targets, typed)) saveAsOperands(session, targets.map(kindName));
  return distinctBy(targets, refKey);
}

async function targetsOf(
  session: Session,
  { names, selector, all, allNamespaces }: Selection,
): Promise<Ref[]> {
  const isBySelector = selector !== undefined || all === true || allNamespaces === true;
  if (isBySelector === names.length > 0) {
    throw new UsageError(
      isBySelector ? 'Give names, or -l, --all and -A, but not both.' : 'Say what to retain.',
      [shell`kubectl storage retain deploy/jenkins`, shell`kubectl storage retain --all`],
    );
  }
  if (!isBySelector) return namedTargets(session, names);
  const { cluster } = session;
  const scope = {
    namespace: allNamespaces ? undefined : cluster.namespace,
    labelSelector: selector,
    metadataOnly: true,
  };
  const kinds =
    selector === undefined
      ? (['PersistentVolumeClaim'] as const)
      : (['PersistentVolumeClaim', 'Deployment', 'StatefulSet'] as const);
  return (await Promise.all(kinds.map((kind) => cluster.list(kind, scope))))
    .flat()
    .map((object) => refOf(object));
}

export async function retain(
  session: Session,
  selection: Selection,
  goal: RetainRequest['goal'],
  options: WriteOptions,
): Promise<number> {
  const byNamespace = new Map<string, Ref[][]>();
  for (const target of await targetsOf(session, selection)) {
    const namespace = await journalNamespace(session, target);
    const batches = byNamespace.get(namespace) ?? [];
    const last = batches.at(-1);
    if (last && last.length < TARGETS_PER_OPERATION) last.push(target);
    else batches.push([target]);
    byNamespace.set(namespace, batches);
  }
  if (byNamespace.size === 0) session.terminal.say('No claim matches.');
  const operations: PreparedOperation[] = [];
  for (const [namespace, batches] of byNamespace) {
    const requests = batches.map((targets) => ({ command: 'retain' as const, targets, goal }));
    operations.push(...(await prepareOperations(session, retainOperation, namespace, requests, options)));
  }
  return confirmAndRun(session, operations, options);
}

export class Retain extends ClusterCommand {
  static override summary = 'Make disks outlive their claims and owners.';
  static override description =
    "Sets each volume's reclaim policy to Retain, detaches claims from their owners, has StatefulSets keep their claims, and marks claims so that Helm, Argo CD and Flux do not prune them. Nothing restarts.";
  static override examples = [
    { description: "Protect a workload's data", command: '<%= config.bin %> retain deploy/jenkins' },
    { description: 'Protect every claim in the cluster', command: '<%= config.bin %> retain --all -A' },
    { description: 'Restore what it changed', command: '<%= config.bin %> retain deploy/jenkins --undo' },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({ description: 'pv/NAME, pvc/NAME, deploy/NAME or sts/NAME.' }),
  };
  static completion: Completion = { operands: [['PersistentVolume', ...CLAIMS_AND_OWNERS]], repeats: true };
  static override flags = {
    undo: Flags.boolean({ summary: 'Restore what retain, or a migration, changed.', exclusive: ['policy'] }),
    policy: Flags.option({
      options: ['Retain', 'Delete'] as const,
      summary: 'The reclaim policy to set. With Delete, deleting the claim destroys the disk.',
    })(),
    selector: selectorFlag,
    all: Flags.boolean({ summary: 'Every claim in the namespace.' }),
    'all-namespaces': allNamespacesFlag,
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Retain);
    const selection = selectionOf(argv, flags);
    const goal = flags.undo ? 'undo' : (flags.policy ?? 'Retain');
    await this.withCluster(flags, (session) => retain(session, selection, goal, writeOptions(flags)));
  }
}
