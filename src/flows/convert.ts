import { objectsIn, readManifests, STDIN } from '../manifests/files/read.ts';
import { concatenate, type Rewrite } from '../manifests/files/rewrite.ts';
import { save } from '../manifests/files/save.ts';
import { EXIT, Refusal, UsageError } from '../model/errors.ts';
import { bySeverity } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { convertFiles, type FileConversion } from '../plans/files/convert.ts';
import type { ConvertOptions } from '../plans/files/selection.ts';
import { convertView } from '../ui/convert-view.ts';
import { findingsView } from '../ui/findings-view.ts';
import type { Terminal } from '../ui/terminal.ts';

function refusal({ refused, converted }: FileConversion): Refusal {
  return new Refusal(
    `Cannot convert ${refused.map(spell).join(', ')}. Nothing was written.`,
    converted.length > 0 ? ['The others can be converted one at a time, with --deployment NAME.'] : [],
  );
}

/** Files that gain a claim template come first, so that a crash between two files loses no claim's spec. */
function changedFiles(rewrites: Rewrite[]): Rewrite[] {
  const gains = ({ file }: Rewrite): number =>
    Number(objectsIn([file]).some(({ kind }) => kind === 'Deployment'));
  const changed = rewrites.filter(({ file, text }) => text !== file.text);
  return changed.sort((a, b) => gains(b) - gains(a));
}

export async function convert(
  terminal: Terminal,
  sources: string[],
  options: ConvertOptions & { inPlace?: boolean },
): Promise<number> {
  if (sources.length === 0)
    throw new UsageError('There is nothing to read.', ['Pass -f FILE, -f DIR or -f -.']);
  if (options.inPlace && sources.includes(STDIN)) {
    throw new UsageError('--in-place cannot rewrite standard input.', [
      'Name the files, or leave the flag out.',
    ]);
  }
  const files = await readManifests(...sources);
  if (objectsIn(files).length === 0) {
    throw new UsageError('The input holds no Kubernetes objects.', [
      'Pass the files that define the Deployment.',
    ]);
  }
  const plan = convertFiles(files, options);
  const findings = plan.findings.filter(({ id }) => options.inPlace || id !== 'file-emptied');
  if (plan.refused.length > 0) {
    terminal.err.print(findingsView(terminal.err, bySeverity(findings)));
    throw refusal(plan);
  }
  const saved = options.inPlace ? changedFiles(plan.rewrites) : [];
  if (options.inPlace) await save(saved);
  else terminal.out.printVerbatim(concatenate(plan.rewrites));
  terminal.err.print(
    convertView(terminal.err, {
      converted: plan.converted,
      findings: bySeverity(findings),
      saved: saved.map(({ file }) => file.path),
      sources: options.inPlace ? sources : [],
      otherReplicas: options.otherReplicas,
    }),
  );
  return EXIT.done;
}
