import { Flags } from '@oclif/core';
import { ClusterCommand } from '../../cli/base.ts';
import { outputFlag } from '../../cli/flags.ts';
import { UsageError } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { diff } from './diff.ts';
import { becomesFlag } from './read.ts';

export class Diff extends ClusterCommand {
  static override summary = 'Say what applying new manifests would do to each disk.';
  static override description =
    'Compares the manifests with the cluster, and with what their Helm release, Argo CD Application or Flux Kustomization has today. It only reads. The exit status is 3 if data is at risk, and 0 if not.';
  static override examples = [
    {
      description: 'Before a Helm upgrade',
      command: 'helm upgrade wiki ./new --dry-run=server | <%= config.bin %> diff -f -',
    },
    { description: 'As a check on a pull request', command: '<%= config.bin %> diff -k clusters/prod/apps' },
  ];
  static override flags = {
    filename: Flags.string({
      char: 'f',
      summary: "A file, a directory, or - for standard input. It may be the output of Helm's dry run.",
      helpValue: 'FILE|DIR|-',
      multiple: true,
      multipleNonGreedy: true,
    }),
    recursive: Flags.boolean({ char: 'R', summary: 'Read the subdirectories of -f too.' }),
    kustomize: Flags.string({
      char: 'k',
      summary: 'A kustomization, to build.',
      helpValue: 'DIR',
      exclusive: ['filename'],
    }),
    partial: Flags.boolean({
      summary: 'The manifests are only a part of what their owner has, so what they lack is not pruned.',
    }),
    becomes: becomesFlag,
    ...outputFlag,
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Diff);
    await this.withCluster(flags, async (session) => {
      const { filename = [], kustomize } = flags;
      const { folderToBuild } = await import('../../yaml/kustomize.ts');
      if (kustomize !== undefined && folderToBuild(kustomize) === undefined)
        throw new UsageError(`${kustomize} is not a folder with a kustomization.yaml.`, [
          'For plain manifests, pass -f.',
        ]);
      const sources = kustomize === undefined ? filename : [kustomize];
      if (sources.length === 0)
        throw new UsageError('Name the new manifests with -f or -k.', [
          shell`kubectl storage diff -f new.yaml`,
        ]);
      return diff(session, { ...flags, sources });
    });
  }
}
