import { kindName } from '../kube/objects/kinds.ts';
import { findLeftovers } from '../manifest-files/interrupted.ts';
import { objectsIn, readManifests, readStaged, STDIN } from '../manifest-files/read.ts';
import { concatenate, type Rewrite } from '../manifest-files/rewrite.ts';
import { discard, finishSaving, save, type Staged } from '../manifest-files/save.ts';
import { EXIT, Refusal, UsageError } from '../messages/errors.ts';
import { bySeverity } from '../messages/findings.ts';
import { findingsView } from '../ui/findings-view.ts';
import type { Terminal } from '../ui/terminal.ts';
import { convertFiles, type FileConversion } from './plan.ts';
import type { ConvertOptions } from './selection.ts';
import { convertView, finishedView } from './view.ts';

function refusal({ refused, converted }: FileConversion): Refusal {
  return new Refusal(
    `Cannot convert ${refused.map(kindName).join(', ')}. Nothing was written.`,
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

function halfDone(pending: Staged[]): Refusal {
  const paths = pending.map(({ path }) => path).join(', ');
  return new Refusal(
    `A conversion of these files is half done: it was interrupted before it rewrote ${paths}.`,
    ['To finish it, run the same convert --in-place command again.'],
  );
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
  const found = await readManifests(...sources);
  const { pending, stale } = await findLeftovers(found);
  if (pending.length > 0 && !options.inPlace) throw halfDone(pending);
  const files = await readStaged(found, pending);
  if (objectsIn(files).length === 0) {
    throw new UsageError('The input holds no Kubernetes objects.', [
      'Pass the files that define the Deployment.',
    ]);
  }
  const plan = convertFiles(files, options);
  const findings = bySeverity(plan.findings.filter(({ id }) => options.inPlace || id !== 'file-emptied'));
  if (plan.refused.length > 0) {
    terminal.err.print(findingsView(terminal.err, findings));
    throw refusal(plan);
  }
  if (options.inPlace) await discard(stale);
  if (pending.length > 0) {
    await finishSaving(pending);
    terminal.err.print(finishedView(terminal.err, pending, sources));
    if (plan.converted.length === 0) return EXIT.done;
  }
  const saved = options.inPlace ? changedFiles(plan.rewrites) : [];
  if (options.inPlace) await save(saved);
  else terminal.out.printVerbatim(concatenate(plan.rewrites));
  terminal.err.print(
    convertView(terminal.err, {
      converted: plan.converted,
      findings,
      saved: saved.map(({ file }) => file.path),
      sources: options.inPlace ? sources : [],
      otherReplicas: options.otherReplicas,
    }),
  );
  return EXIT.done;
}
