// Takes a finding's advice as a person would. docs/internals/lab.md has the fields of a case.
import { join } from 'node:path';
import { expect } from 'vitest';
import { writeKubeconfig } from '../../lab/api/kubeconfig.ts';
import { runLine } from '../harness/doc-commands.ts';
import { expectExit } from '../support/expectations.ts';
import { expectCopies } from '../support/moving.ts';

const COMMAND = /^(kubectl|helm|flux|argocd) /;
const ASKS = /(^|\| )kubectl storage (?!audit|df|status(?!.*--prune)|convert|wait)(?!.* --yes)[^|]*$/;

/** The lines that the case pastes, with its placeholders filled in. */
function linesOf(fix, { pick = /./, fill = {} }) {
  const lines = fix.split('\n').filter((line) => COMMAND.test(line) && pick.test(line));
  expect(lines, `the commands in:\n${fix}`).not.toEqual([]);
  for (const placeholder of Object.keys(fill)) expect(lines.join('\n')).toContain(placeholder);
  return lines.map((line) => line.replace(/\S+/g, (word) => (Object.hasOwn(fill, word) ? fill[word] : word)));
}

/** A shell whose current namespace is another one, so that a command which lacks its -n fails. */
async function anotherShell(lab, editor) {
  const file = join(lab.folder, 'elsewhere.kubeconfig');
  const via = { kubeconfig: writeKubeconfig(file, lab.user.connection, await lab.anotherNamespace()) };
  const env = { KUBE_EDITOR: editor ? `sed -i -E '${editor}'` : 'false' };
  return (line) => runLine(lab, line, { via, env });
}

export async function followAdvice(lab, advice) {
  const { id, kind = 'cures', severity, editor } = advice;
  const [scene, paste] = await Promise.all([advice.setUp(lab), anotherShell(lab, editor)]);
  const ofScene = (field) => (typeof field === 'function' ? field(scene) : field);
  const show = (command) => lab.storage(`${ofScene(command)} -n ${lab.namespace} -o json`, scene.run);
  const object = ofScene(advice.object);
  const isIt = (finding) =>
    finding.id === id &&
    (!object || finding.object === object) &&
    (!severity || finding.severity === severity);
  const findingsIn = advice.findingsIn ?? (({ findings }) => findings);
  const expectGone = (result) => expect(findingsIn(expectExit(result).json).filter(isIt)).toEqual([]);

  const shown = await show(advice.command);
  const finding = findingsIn(shown.json)?.find(isIt);
  expect(finding, `${id} in:\n${shown.stdout}${shown.stderr}`).toBeDefined();
  const lines = linesOf(finding.fix, advice);
  const volumes = lab.ledger().map(({ volume }) => volume);

  await advice.before?.(lab, scene);
  if (kind === 'replaces') expectGone(await paste(`${lines.at(-1)} --dry-run -o json`));
  for (const line of lines) {
    const { code, stdout, stderr } = await paste(ASKS.test(line) ? `${line} --yes` : line);
    expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
    if (kind === 'shows') expect(stdout, line).toMatch(ofScene(advice.output));
  }
  expectCopies(lab, volumes);
  await advice.after?.(lab, scene);
  if (kind === 'cures') expectGone(await show(advice.again ?? advice.command));
  if (advice.dataIn !== null) await scene.expectData?.(advice.dataIn ?? scene.claim);
}
