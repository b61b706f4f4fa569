import { Args, Flags, type Interfaces } from '@oclif/core';
import { NO_LIMIT } from '../engine/plan/request.ts';
import { parseDuration } from '../lib/duration.ts';
import { UsageError } from '../lib/errors.ts';
import { IMAGE_VARIABLE, validImage } from './image.ts';
import { parseLabels } from './labels.ts';
import { parseUntil } from './window.ts';
import { given } from '../lib/given.ts';

/** Node's timers overflow at 24.8 days. */
const MAX_DURATION_MS = 2 ** 31 - 1;

export function milliseconds(flag: string, text: string): number {
  const ms = parseDuration(text);
  if (Number.isNaN(ms))
    throw new UsageError(`--${flag} ${text} is not a duration.`, ['Write it like 90s, 5m or 1h30m.']);
  return Math.min(ms, MAX_DURATION_MS);
}

/** A flag that may be repeated, and never takes the arguments that follow it for more values. */
export function repeatable(
  summary: string,
  helpValue: string,
  helpGroup?: string,
): Interfaces.OptionFlag<string[] | undefined> {
  return Flags.string({ summary, helpValue, helpGroup, multiple: true, multipleNonGreedy: true });
}

const helpGroup = 'CONNECTION';
export const connectionFlags = {
  namespace: Flags.string({
    char: 'n',
    summary: "The namespace; the context's by default.",
    helpValue: 'NAME',
    helpGroup,
  }),
  context: Flags.string({ summary: 'The kubeconfig context.', helpValue: 'NAME', helpGroup }),
  kubeconfig: Flags.string({ summary: 'The kubeconfig file.', helpValue: 'FILE', helpGroup }),
  cluster: Flags.string({ summary: 'The kubeconfig cluster.', helpValue: 'NAME', helpGroup }),
  user: Flags.string({ summary: 'The kubeconfig user.', helpValue: 'NAME', helpGroup }),
  as: Flags.string({ summary: 'The user to impersonate.', helpValue: 'USER', helpGroup }),
  'as-uid': Flags.string({ summary: 'The uid to impersonate.', helpValue: 'UID', helpGroup }),
  'as-group': repeatable('A group to impersonate.', 'GROUP', helpGroup),
  'request-timeout': Flags.string({
    summary: 'How long one request may take before it is tried again.',
    helpValue: '30s',
    helpGroup,
  }),
  verbose: Flags.boolean({ char: 'v', summary: 'Show details, and log each request.' }),
};

export const outputFlag = {
  output: Flags.option({
    char: 'o',
    options: ['json', 'yaml'] as const,
    summary: 'Print the result as one document, even if the command fails.',
  })(),
};

export const operationArgs = {
  name: Args.string({ description: "The operation's subject (jenkins, deploy/jenkins), or its journal." }),
};

export const selectorFlag = Flags.string({
  char: 'l',
  summary: 'Select by label, as kubectl does.',
  helpValue: 'SELECTOR',
});
export const allNamespacesFlag = Flags.boolean({ char: 'A', summary: 'In all namespaces.' });

export const untilFlag = {
  until: Flags.string({
    summary: 'Start no outage after this time: 05:30, a date and time, or 3h from now.',
    helpValue: 'TIME',
    exclusive: ['out'],
  }),
};

export const maxDowntimeFlag = {
  'max-downtime': Flags.string({
    summary:
      "Stop nothing if a move's final pass should take longer than this, and wait no longer for a final snapshot. none sets no limit.",
    helpValue: 'DURATION',
  }),
};

/** The flags of a command that takes many targets. Each command declares `--all` itself, with its own help text. */
export const batchFlags = {
  selector: selectorFlag,
  'all-namespaces': allNamespacesFlag,
  exclude: repeatable('Leave out deploy/NAME, sts/NAME, pvc/NAME or namespace/NAME.', 'KIND/NAME'),
  parallel: Flags.integer({
    summary: 'How many workloads to work on at a time.',
    default: 1,
    min: 1,
    helpValue: 'N',
  }),
  'keep-going': Flags.boolean({ summary: 'Go on with the others after one is refused or fails.' }),
  ...untilFlag,
};

export const confirmFlags = {
  yes: Flags.boolean({ char: 'y', summary: 'Do not ask for confirmation.' }),
  'dry-run': Flags.option({
    options: ['client', 'server', 'none'] as const,
    summary: 'Show the plan and change nothing. With =server, the API server also validates it.',
  })(),
  out: Flags.string({
    summary: 'Save the plan in this file and change nothing. Run it later with apply.',
    helpValue: 'FILE',
  }),
};

export const waitFlags = {
  timeout: Flags.string({ summary: 'How long each wait may take.', default: '10m', helpValue: 'DURATION' }),
  'confirm-stopped': repeatable(
    'Confirm that nothing on this node uses the volume, when the cluster cannot tell.',
    'NODE',
  ),
};

export const labelFlag = {
  label: repeatable('A label for every object that the command creates, including its journal.', 'KEY=VALUE'),
};

export const showSecretsFlag = {
  'show-secrets': Flags.boolean({
    summary: 'With --dry-run and -o: print the objects whole, with any password that they hold.',
  }),
};

export const writeFlags = { ...outputFlag, ...confirmFlags, ...showSecretsFlag, ...waitFlags, ...labelFlag };

export const rollbackFlag = {
  'rollback-on-failure': Flags.boolean({ summary: 'Roll back without asking if a step fails.' }),
};

/** The flags of every command that stops a workload. */
export const stoppingFlags = {
  ...rollbackFlag,
  'source-paused': Flags.boolean({
    summary:
      'Confirm that you have paused any operator, or Argo CD, Flux, Fleet or k3s source, that the plugin cannot pause.',
  }),
};

/** For the commands that go on with an operation. */
export const otherContextFlag = {
  'to-context': Flags.string({
    summary: 'For a copy to another cluster: your context for that cluster, if it has another name here.',
    helpValue: 'NAME',
  }),
};

export const newPolicyFlag = {
  'restore-reclaim-policy': Flags.boolean({
    summary:
      "Give each new volume its class's reclaim policy at the end, unless the volume that it replaces is Retain.",
  }),
};

export function imageFlag(summary: string): { image: Interfaces.OptionFlag<string | undefined> } {
  return {
    image: Flags.string({ summary: `${summary} ${IMAGE_VARIABLE} sets it too.`, helpValue: 'IMAGE' }),
  };
}

export function imageOf(flag: string | undefined): string | undefined {
  return given(flag, validImage);
}

export const snapshotFlag = {
  snapshot: Flags.string({
    summary:
      'Take a VolumeSnapshot of each volume once it is unmounted. Write --snapshot=CLASS to choose the class.',
    helpValue: 'CLASS',
  }),
};

type WriteFlags = Partial<
  Interfaces.InferredFlags<
    typeof writeFlags &
      typeof rollbackFlag &
      typeof batchFlags &
      typeof maxDowntimeFlag &
      typeof otherContextFlag
  >
>;

function parseMaxDowntime(text: string): number {
  return text === NO_LIMIT ? Infinity : milliseconds('max-downtime', text);
}

export function writeOptions(flags: WriteFlags): WriteOptions {
  const { out, until, 'max-downtime': maxDowntime } = flags;
  if (out === '' || out === '-')
    throw new UsageError('--out needs the name of a file.', ['To print the plan, pass --dry-run.']);
  const asked = flags['dry-run'] === 'none' ? undefined : flags['dry-run'];
  return {
    dryRun: asked ?? (out === undefined ? undefined : 'server'),
    out,
    yes: flags.yes,
    showSecrets: flags['show-secrets'],
    // As in kubectl, 0 is no limit.
    timeoutMs: milliseconds('timeout', flags.timeout ?? '0') || MAX_DURATION_MS,
    confirmedStopped: flags['confirm-stopped'] ?? [],
    labels: flags.label && parseLabels(flags.label),
    rollbackOnFailure: flags['rollback-on-failure'],
    parallel: flags.parallel,
    keepGoing: flags['keep-going'],
    toContext: flags['to-context'],
    until: given(until, parseUntil),
    maxDowntimeMs: given(maxDowntime, parseMaxDowntime),
  };
}

/** The flags of every command that writes. */
export interface WriteOptions {
  dryRun?: 'client' | 'server';
  yes?: boolean;
  showSecrets?: boolean;
  timeoutMs: number;
  confirmedStopped: string[];
  labels?: Record<string, string>;
  rollbackOnFailure?: boolean;
  /** No later run could go on before the last stage, so until then a failure is rolled back, and so is Ctrl-C. */
  cannotResume?: boolean;
  /** For a rollback: `true` by `--discard-writes`, or `ask` if the user is to be shown the plan and asked. */
  discardWrites?: boolean | 'ask';
  /** The operations are a stage of a larger command, which itself says how to go on after a failure. */
  isPartOfMore?: boolean;
  parallel?: number;
  keepGoing?: boolean;
  /** The end of the maintenance window, in milliseconds since 1970. */
  until?: number;
  /** Replaces the limit that the operation had. */
  maxDowntimeMs?: number;
  /** The context of the cluster that a copy goes to, in place of the one that its journal names. */
  toContext?: string;
  /** The request as the user has just typed it, which vouches for its local paths as no journal can. */
  typed?: object;
  /** The file in which to save the plan. With it, `dryRun` is set. */
  out?: string;
}
