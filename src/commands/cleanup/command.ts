import { Args, Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { type Completion, CLAIMS_AND_OWNERS } from '../../cli/completion/operands.ts';
import {
  allNamespacesFlag,
  confirmFlags,
  labelFlag,
  outputFlag,
  selectorFlag,
  waitFlags,
  writeOptions,
} from '../../cli/flags.ts';
import { parseDuration } from '../../lib/duration.ts';
import { UsageError } from '../../lib/errors.ts';
import { selectionOf } from '../../workflow/selection.ts';
import { cleanup } from './cleanup.ts';

/** Rejects a bare number: a user who types 7 probably means days, but kubectl would read seconds. */
function parseAge(text = '0s'): number {
  const ms = /^\d*[1-9]\d*$/.test(text) ? NaN : parseDuration(text);
  if (Number.isNaN(ms))
    throw new UsageError(`--older-than ${JSON.stringify(text)} is not a duration.`, [
      'Write it like 12h or 7d.',
    ]);
  return ms;
}

export class Cleanup extends ClusterCommand {
  static override summary = 'Delete the old volumes and records that finished operations have left.';
  static override description =
    'The one command that destroys a disk on which an application has run. A retired volume is one that an operation replaced, and kept so that you can go back. It is deleted only if a verified copy of its data is on a volume whose workloads are Ready, which is checked again just before each deletion. Other retired volumes are listed and kept, as each may be the only copy of its data. An operation whose volume is deleted can no longer be rolled back.';
  static override examples = [
    {
      description: 'See what there is, in the whole cluster',
      command: '<%= config.bin %> cleanup -A --dry-run',
    },
    { description: 'Keep the last week as a way back', command: '<%= config.bin %> cleanup --older-than 7d' },
    {
      description: "Only what one workload's operations left",
      command: '<%= config.bin %> cleanup deploy/wiki',
    },
    {
      description: 'Delete the volume that a --replace displaced',
      command: '<%= config.bin %> cleanup pv/pvc-0a1b2c3d --discard-data',
    },
  ];
  static override strict = false;
  static override args = {
    target: Args.string({
      description: 'pv/NAME, pvc/NAME, deploy/NAME or sts/NAME; as many as you like. By default, all.',
    }),
  };
  static completion: Completion = { operands: [['PersistentVolume', ...CLAIMS_AND_OWNERS]], repeats: true };
  static override flags = {
    selector: selectorFlag,
    'all-namespaces': allNamespacesFlag,
    'discard-data': Flags.boolean({
      summary: 'Delete the named volumes even if they are the only copy of their data.',
    }),
    'older-than': Flags.string({
      summary: 'Only what was left at least this long ago, such as 12h or 7d.',
      helpValue: 'DURATION',
    }),
    ...outputFlag,
    ...confirmFlags,
    ...labelFlag,
    timeout: waitFlags.timeout,
  };

  async run(): Promise<void> {
    const { flags, argv } = await this.parse(Cleanup);
    await this.withCluster(flags, (session) => {
      const selection = selectionOf(argv, flags);
      const olderThanMs = parseAge(flags['older-than']);
      return cleanup(
        session,
        { selection, olderThanMs, discardData: flags['discard-data'] },
        writeOptions(flags),
      );
    });
  }
}
