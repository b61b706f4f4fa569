import { Args, Flags } from '@oclif/core';
import { ClusterCommand, type Session } from '../../cli/base.ts';
import type { Completion } from '../../cli/completion/operands.ts';
import { conversionFlags, conversionOptions } from '../../cli/conversion-flags.ts';
import {
  batchFlags,
  repeatable,
  snapshotFlag,
  stoppingFlags,
  writeFlags,
  type WriteOptions,
  writeOptions,
} from '../../cli/flags.ts';
import { parseTargets } from '../../cli/targets.ts';
import { becomesFlag } from '../diff/read.ts';
import { listJournals } from '../../engine/journal/read.ts';
import { ref, refKey, refOf, type Ref } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { UsageError } from '../../lib/errors.ts';
import { distinctBy } from '../../lib/lists.ts';
import { shell } from '../../lib/shell.ts';
import { operateOnMany } from '../../workflow/batch.ts';
import { readExclusions, touchesExcluded } from '../../workflow/exclusion.ts';
import { keyOf } from '../../workflow/inventory/inventory.ts';
import { assertOneWay, selectionOf, unfinishedAmong, type Selection } from '../../workflow/selection.ts';
import { migrateOperation } from './operation.ts';
import { assertOptionsFit, assertFitRelease } from './options.ts';
import type { MigrateRequest } from './request.ts';
import { migrateRelease } from './whole-release.ts';

/** The options that `migrate` was given on the command line, passed on to the wizard. */
export interface MigratePreset {
  options: MigrateOptions;
}

interface MigrateSelection extends Selection {
  /** The file, folder or `-` of `--to`. */
  to?: string;
}

type MigrateOptions = Omit<MigrateRequest, 'command' | 'deployment' | 'statefulSet'>;

/** The Deployments that mount a claim, and those that an unfinished migration has already deleted. */
async function selected(
  { cluster }: Session,
  { selector: labelSelector, allNamespaces, exclude }: Selection,
): Promise<Ref[]> {
  const namespace = allNamespaces ? undefined : cluster.namespace;
  const isExcluded = await readExclusions(cluster, namespace, exclude);
  const [deployments, statefulSets, journals] = await Promise.all([
    cluster.list('Deployment', { namespace, labelSelector }),
    cluster.list('StatefulSet', { namespace, labelSelector, metadataOnly: true }),
    listJournals(cluster, namespace),
  ]);
  const replacements = new Set(statefulSets.map(({ metadata }) => keyOf(metadata)));
  const unfinished = unfinishedAmong(journals, 'migrate')
    .filter((journal) => !touchesExcluded(journal, isExcluded))
    .map(({ plan }) => plan.subject)
    .filter((subject) => subject.kind === 'Deployment' && replacements.has(keyOf(subject)));
  const withClaims = deployments
    .filter(({ spec, metadata }) => {
      const claims = claimsOf(spec.template.spec).map((name) =>
        ref('PersistentVolumeClaim', name, metadata.namespace),
      );
      return claims.length > 0 && !claims.some(isExcluded);
    })
    .map((one) => refOf(one))
    .filter((one) => !isExcluded(one));
  return distinctBy([...unfinished, ...withClaims], refKey);
}

async function readTo(source: string): Promise<KubeObject[]> {
  const { readApplied } = await import('../../yaml/build.ts');
  return (await readApplied([source])).manifests;
}

export async function migrate(
  session: Session,
  selection: MigrateSelection,
  options: MigrateOptions,
  write: WriteOptions,
): Promise<number> {
  const { names, selector, all, allNamespaces, to } = selection;
  const examples = [
    shell`kubectl storage migrate jenkins`,
    'To see which Deployments have claims:',
    shell`kubectl storage audit`,
  ];
  if (names.length === 0 && selector === undefined && !all)
    throw new UsageError('Name the Deployment to migrate, or a StatefulSet as sts/NAME.', examples);
  assertOneWay(selection, examples);
  const manifests = to === undefined ? undefined : await readTo(to);
  const subjects =
    names.length > 0
      ? parseTargets(names, ['Deployment', 'StatefulSet'], session.cluster.namespace, 'Deployment')
      : await selected(session, selection);
  assertOptionsFit(subjects, options, to !== undefined);
  if (subjects.length === 0)
    session.terminal.say(
      `No Deployment in ${allNamespaces ? 'any namespace' : `namespace ${session.cluster.namespace}`} ${all && !selection.exclude ? '' : 'matches and '}mounts a claim.`,
    );
  const members = subjects.map(({ kind, namespace = '', name }) => ({
    namespace,
    request: {
      command: 'migrate' as const,
      [kind === 'Deployment' ? 'deployment' : 'statefulSet']: name,
      ...options,
      fromManifests: manifests && true,
    },
  }));
  const inputs = { manifests, manifestsFrom: to, together: subjects };
  return operateOnMany(session, migrateOperation, members, write, { inputs });
}

export class Migrate extends ClusterCommand {
  static override summary =
    'Turn a Deployment into a StatefulSet, or change a StatefulSet, on the same disks.';
  static override description =
    'Protects each volume, stops the workload, checks that the volumes are unmounted, and starts its replacement on the same data. Nothing is copied. A StatefulSet can get another name, other claim templates or other immutable fields, or become a Deployment. It shows its plan and asks first, and can be resumed or rolled back from any point.';
  static override examples = [
    {
      description: 'See the plan, with the kubectl equivalent of each step',
      command: '<%= config.bin %> migrate jenkins --dry-run',
    },
    {
      description: 'Migrate, and go on using the claim under its present name',
      command: '<%= config.bin %> migrate jenkins --claims keep',
    },
    {
      description: 'Migrate every workload that new manifests would take from its data',
      command: '<%= config.bin %> migrate --to apps/wiki',
    },
    {
      description: 'Rename a StatefulSet and its claim template',
      command: '<%= config.bin %> migrate sts/db --name postgres --template data=pgdata',
    },
    {
      description: 'Turn a StatefulSet of one replica into a Deployment',
      command: '<%= config.bin %> migrate sts/wiki --kind deployment',
    },
    {
      description: 'Migrate a whole namespace, five at a time',
      command: '<%= config.bin %> migrate --all --parallel 5',
    },
  ];
  static override strict = false;
  static override args = {
    name: Args.string({
      description:
        'Deployments, as NAME or deploy/NAME, or StatefulSets, as sts/NAME. With none, it takes all that the manifests of --to change, or else asks.',
    }),
  };
  static completion: Completion = {
    operands: [['Deployment', 'StatefulSet']],
    repeats: true,
    bareKind: 'deploy',
  };
  static override flags = {
    ...conversionFlags,
    name: Flags.string({ summary: "The new workload's name; the old one's by default.", helpValue: 'NAME' }),
    template: repeatable(
      "Name the claim template of a volume, or rename one of a StatefulSet's.",
      'VOLUME=NAME',
    ),
    kind: Flags.option({
      options: ['statefulset', 'deployment'] as const,
      summary: 'What a StatefulSet becomes. A Deployment needs it to have one replica.',
    })(),
    leave: repeatable(
      "With --to: leave the claims of this volume of a StatefulSet unused; or, as pvc/NAME, another workload's claim.",
      'VOLUME',
    ),
    becomes: becomesFlag,
    replace: Flags.boolean({
      summary:
        'The StatefulSet of --name exists already: give it the volumes of the claims that sts/NAME has left. Its own are retained.',
    }),
    to: Flags.string({
      summary:
        'Take the new workload, and its Service, from these manifests: a file, a folder, a kustomization, or - for standard input.',
      helpValue: 'FILE',
      exclusive: ['claims', 'keep-claim', 'service', 'pod-management-policy', 'all-namespaces'],
    }),
    'restore-reclaim-policy': Flags.boolean({
      summary: "Put each volume's reclaim policy back at the end, rather than leave it Retain.",
    }),
    all: Flags.boolean({ summary: 'Every Deployment in the namespace that mounts a claim.' }),
    ...batchFlags,
    ...snapshotFlag,
    ...stoppingFlags,
    ...writeFlags,
  };

  /** Called on a terminal if no Deployment is named. The wizard supplies it. */
  protected ask?(session: Session, preset: MigratePreset, write: WriteOptions): Promise<number>;

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Migrate);
    await this.withCluster(flags, (session) => {
      const { selector, all, to } = flags;
      const options = {
        ...conversionOptions(flags),
        kind: flags.kind,
        leave: flags.leave,
        replace: flags.replace || undefined,
        restoreReclaimPolicy: flags['restore-reclaim-policy'],
        snapshot: flags.snapshot,
        sourcePaused: flags['source-paused'],
      };
      const write = writeOptions(flags);
      const namesNone = argv.length === 0 && selector === undefined && !all && !flags.exclude;
      if (namesNone && to !== undefined) {
        assertFitRelease(options);
        const choices = { ...options, becomes: flags.becomes };
        return migrateRelease(session, to, choices, write);
      }
      if (flags.becomes)
        throw new UsageError('--becomes is for --to with no workload named.', [
          'For one workload, pass --name.',
        ]);
      // Never start the wizard when saving or applying a plan: its answers would not be stored in the plan.
      const mayAsk = session.terminal.canAsk && !write.out && !session.applying;
      if (namesNone && mayAsk && this.ask) return this.ask(session, { options }, write);
      return migrate(session, { ...selectionOf(argv, flags), to }, options, write);
    });
  }
}
