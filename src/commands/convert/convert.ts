import { findingsView } from '../../cli/views/findings-view.ts';
import type { Terminal } from '../../cli/views/terminal.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { EXIT, Refusal, UsageError } from '../../lib/errors.ts';
import { bySeverity } from '../../lib/findings.ts';
import { shell, type Script, script, mentioning } from '../../lib/shell.ts';
import { interruptibly } from '../../workflow/interruption.ts';
import { folderToBuild } from '../../yaml/kustomize.ts';
import { objectsIn, readManifests, STDIN } from '../../yaml/read.ts';
import { changedFiles, concatenate } from '../../yaml/rewrite.ts';
import { refuseIfHalfConverted, save } from '../../yaml/save.ts';
import { overlaysUnseen } from './file-checks.ts';
import { convertFiles, type FileConversion } from './plan.ts';
import type { ConvertOptions } from './selection.ts';
import { convertView } from './view.ts';

function refusal({ refused, converted }: FileConversion): Refusal {
  return new Refusal(
    `Cannot convert ${refused.map(kindName).join(', ')}. Nothing was written.`,
    converted.length > 0
      ? ['To convert the other Deployments, pick one at a time with --deployment NAME.']
      : [],
  );
}

/** The value of `migrate --to` that reads the rewritten files. */
function toValue(sources: string[], recursive: boolean | undefined, statefulSet: string): string | Script {
  if (sources.length === 1 && (!recursive || folderToBuild(sources[0]!))) return sources[0]!;
  // Files that are already converted pass through convert unchanged, as one stream.
  const files = [...sources.flatMap((source) => ['-f', source]), ...(recursive ? ['-R'] : [])];
  return script`<(${shell`kubectl storage convert ${files} --deployment ${statefulSet}`})`;
}

export async function convert(
  terminal: Terminal,
  sources: string[],
  options: ConvertOptions & { recursive?: boolean },
): Promise<number> {
  const { inPlace, recursive } = options;
  if (sources.length === 0)
    throw new UsageError('There is nothing to read.', ['Pass -f FILE, -f DIR, -f - or -k DIR.']);
  if (inPlace && sources.includes(STDIN)) {
    throw new UsageError('--in-place cannot rewrite standard input.', [
      'Name the files with -f, or leave out --in-place.',
    ]);
  }
  const files = await readManifests(sources, { recursive });
  await refuseIfHalfConverted(files);
  if (objectsIn(files).length === 0) {
    const overlay = sources.find(folderToBuild);
    throw new UsageError('The input holds no Kubernetes objects.', [
      overlay
        ? mentioning`For a kustomization, pass -k ${overlay}.`
        : 'Pass the files that define the Deployment.',
    ]);
  }
  const plan = convertFiles(files, options);
  if (plan.refused.length > 0) {
    terminal.err.print(findingsView(terminal.err, bySeverity(plan.findings)));
    throw refusal(plan);
  }
  const changed = changedFiles(plan.rewrites);
  // Ctrl-C waits for the last file, so that it cannot leave the files half converted.
  if (inPlace) await interruptibly(() => save(changed));
  else terminal.out.printVerbatim(concatenate(plan.rewrites));
  const conversions = plan.converted.map((converted) => ({
    converted,
    to: inPlace ? toValue(sources, recursive, converted.statefulSet.metadata.name) : 'FILE',
  }));
  const findings = [...plan.findings, ...overlaysUnseen(changed)];
  terminal.err.print(convertView(terminal.err, { conversions, findings, changed }, options));
  return EXIT.done;
}
