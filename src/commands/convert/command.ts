import { Flags } from '@oclif/core';
import { StorageCommand } from '../../cli/base.ts';
import { conversionFlags, conversionOptions } from '../../cli/conversion-flags.ts';
import { UsageError } from '../../lib/errors.ts';

export class Convert extends StorageCommand {
  static override summary = 'Turn Deployments into StatefulSets in manifest files, with no cluster.';
  static override description =
    'All that is not converted stays as it was, comments included. No data moves: run migrate --to with the result before you commit or apply it.';
  static override examples = [
    '<%= config.bin %> convert -f wiki.yaml',
    '<%= config.bin %> convert -f apps/wiki --in-place --deployment wiki',
    '<%= config.bin %> convert -k overlays/staging -k overlays/prod --in-place',
  ];
  static override flags = {
    filename: Flags.string({
      char: 'f',
      summary: 'A file, a directory, or - for standard input.',
      helpValue: 'FILE|DIR|-',
      multiple: true,
      multipleNonGreedy: true,
    }),
    recursive: Flags.boolean({ char: 'R', summary: 'Read the subdirectories of -f too.' }),
    kustomize: Flags.string({
      char: 'k',
      summary: 'A kustomization, to convert with its bases and patches. Name every overlay of a base.',
      helpValue: 'DIR',
      multiple: true,
      multipleNonGreedy: true,
    }),
    'in-place': Flags.boolean({ summary: 'Rewrite the files, rather than print the result.' }),
    deployment: Flags.string({
      summary: 'Convert only this one; by default, all that mount a claim.',
      helpValue: 'NAME',
    }),
    ...conversionFlags,
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Convert);
    await this.withTerminal({}, async (terminal) => {
      const { filename = [], kustomize, recursive, deployment } = flags;
      const options = { ...conversionOptions(flags), deployment, inPlace: flags['in-place'] };
      if (!kustomize) {
        const { convert } = await import('./convert.ts');
        return convert(terminal, filename, { ...options, recursive });
      }
      if (filename.length > 0 || recursive) {
        throw new UsageError('-k cannot be used with -f or -R.', ['A kustomization lists its own files.']);
      }
      const { convertKustomizations } = await import('./kustomize/convert.ts');
      return convertKustomizations(terminal, kustomize, options);
    });
  }
}
