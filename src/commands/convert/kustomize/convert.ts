import { findingsView } from '../../../cli/views/findings-view.ts';
import type { Terminal } from '../../../cli/views/terminal.ts';
import { checkRewrite } from '../file-checks.ts';
import type { ConvertOptions } from '../selection.ts';
import { convertView } from '../view.ts';
import { EXIT, Refusal } from '../../../lib/errors.ts';
import { bySeverity, hasErrors, type Finding } from '../../../lib/findings.ts';
import { interruptibly } from '../../../workflow/interruption.ts';
import { folderToBuild } from '../../../yaml/kustomize.ts';
import { changedFiles, type Rewrite } from '../../../yaml/rewrite.ts';
import { refuseIfHalfConverted, save } from '../../../yaml/save.ts';
import { readBuild, type Build } from './builds.ts';
import { checkAgreement, decide } from './decisions.ts';
import { setGoals, type Goal } from './goals.ts';
import { prove } from './prove.ts';
import { render } from './render.ts';
import { Retargeted } from './retarget.ts';
import { sourceSuccessors } from './sources.ts';
import { Tree, type Layer } from './tree.ts';
import { unnamedOverlays } from './unnamed.ts';

interface Plan {
  goals: Goal[];
  findings: Finding[];
  /** `changed` and `outputs` are empty if any finding is an error. */
  changed: Rewrite[];
  outputs: string[];
}

async function plan(tree: Tree, builds: Build[], options: ConvertOptions): Promise<Plan> {
  const set = setGoals(builds, options);
  const { goals, findings } = set;
  const refused = { goals, findings, changed: [], outputs: [] };
  if (hasErrors(findings)) return refused;

  const decisions = decide(set, options.name);
  findings.push(...checkAgreement(goals, decisions));
  if (hasErrors(findings)) return refused;

  const retargeted = new Retargeted(goals, decisions);
  findings.push(...retargeted.findings);
  if (hasErrors(findings)) return refused;

  const successors = sourceSuccessors(goals, decisions, retargeted, options);
  const draft = { tree, successors, retargeted, completions: [] };
  const proof = await prove(goals, draft, decisions);
  findings.push(...proof.findings);
  if (hasErrors(findings)) return refused;

  const rendered = render(draft);
  const changed = changedFiles(rendered.rewrites);
  findings.push(...rendered.findings, ...changed.flatMap(checkRewrite));
  if (changed.length > 0) findings.push(...(await unnamedOverlays(tree, changed)));
  return { goals, findings, changed, outputs: goals.flatMap((goal) => proof.outputs.get(goal)?.text ?? []) };
}

/** `convert -k`. Nothing is written until a real build has shown that the new files give the converted objects. */
export async function convertKustomizations(
  terminal: Terminal,
  sources: string[],
  options: ConvertOptions,
): Promise<number> {
  const tree = new Tree();
  const roots = new Map<Layer, string>();
  for (const folder of sources.map((source) => folderToBuild(source) ?? source)) {
    roots.set(await tree.layerAt(folder), folder);
  }
  await refuseIfHalfConverted([...tree.files.values()]);
  const builds: Build[] = [];
  for (const [root, folder] of roots) builds.push(await readBuild(folder, root));
  const { goals, findings, changed, outputs } = await plan(tree, builds, options);
  if (hasErrors(findings)) {
    terminal.err.print(
      findingsView(
        terminal.err,
        bySeverity(findings).filter(({ severity }) => severity !== 'info'),
      ),
    );
    throw new Refusal(`Cannot convert ${[...roots.values()].join(', ')}. Nothing was written.`);
  }
  // Ctrl-C waits for the last file, so that it cannot leave the files half converted.
  if (options.inPlace) await interruptibly(() => save(changed));
  else terminal.out.printVerbatim(outputs.join('---\n'));
  const conversions = goals.flatMap(({ converted: all, folder }) => {
    const to = options.inPlace ? folder : 'FILE';
    return all.map((converted) => ({ converted, folder, to: converted.claims.length > 0 ? to : undefined }));
  });
  terminal.err.print(convertView(terminal.err, { conversions, findings, changed }, options));
  return EXIT.done;
}
