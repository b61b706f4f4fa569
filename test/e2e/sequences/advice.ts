import { expect } from 'vitest';
import { patchFor, removeReader } from './meddling.ts';
import { KILLED, runPlugin } from './plugin.ts';
import { withdrawSpare } from './storage.ts';

export const PLUGIN = 'kubectl storage ';
const ONLY_LOOKS = /^kubectl (get|describe|logs|events|storage status|storage audit) [^|]*$/;
const IS_WAY_ON = /^kubectl storage (resume|rollback|abandon) /;
/** Enough for a kill of the recovery, two refusals, and a resume that ends in a rollback. */
const MOST_ROUNDS = 5;

export function commandsIn(...advice) {
  const lines = advice.flat(Infinity).flatMap((text) => text?.split('\n') ?? []);
  const commands = lines.map((line) => line.trim()).filter((line) => line.startsWith('kubectl '));
  return [...new Set(commands)].filter((line) => !ONLY_LOOKS.test(line));
}

/** Every command that a run has printed, but for those that only look. */
export function adviceIn({ json }) {
  const commands = commandsIn(
    json.operations?.map(({ next }) => next),
    json.error?.next,
    json.findings?.map(({ fix }) => fix),
    json.kept?.map(({ next }) => next),
  );
  // Other tests share the lab.
  for (const command of commands) expect(command, 'advice').not.toMatch(/ (-A|--all-namespaces)\b/);
  return commands;
}

/** For a rollback that was refused since it would lose writes: the commands that `keep` them, and the one to `discard` them. */
export function waysBack({ code, errors }) {
  const refusals = errors.filter(({ id }) => id === 'older-data');
  if (code !== 3 || refusals.length === 0 || refusals.length < errors.length) return undefined;
  const commands = commandsIn(refusals.map(({ fix }) => fix));
  const discard = commands.find((one) => one.includes('--discard-writes'));
  const keep = commands.filter((one) => !one.includes('--discard'));
  expect(discard, 'the way that discards the writes').toBeDefined();
  // After --recopy, the class that the old volume was made by no longer exists, so no command leads back to it.
  if (!refusals.some(({ fix }) => fix.includes('the settings of its old volume')))
    expect(keep, 'the way that keeps the writes').not.toEqual([]);
  return { keep, discard };
}

export async function runInShell(sequence, command, { mayFail = false } = {}) {
  sequence.note(`$ ${command}`);
  const result = await sequence.lab.spawn('sh', ['-c', command]).result;
  sequence.transcript.noteExit(result);
  if (!mayFail) expect(result.code, command).toBe(0);
  if (command.startsWith('kubectl delete pod/reader ')) sequence.reader = undefined;
  const replicas = /^kubectl patch sts.*"replicas":(\d+),"persistent/.exec(command)?.[1];
  if (replicas) Object.assign(sequence.app, { replicas: Number(replicas), retention: undefined });
}

async function runAll(sequence, commands) {
  for (const command of commands) {
    if (!command.startsWith(PLUGIN)) await runInShell(sequence, command);
    else expect((await runPlugin(sequence, command.slice(PLUGIN.length))).code, command).toBe(0);
  }
}

/** Takes the reader or the spare volume away if that is what a refusal asks for, and resolves to whether it was. */
export async function makeRoom(sequence, { errors }) {
  const has = (wanted) => errors.some(({ id }) => id === wanted);
  const [isRead, isOffered] = [sequence.reader && has('claim-in-use'), sequence.spare && has('spare-volume')];
  if (isRead) await removeReader(sequence);
  if (isOffered) await withdrawSpare(sequence);
  return Boolean(isRead || isOffered);
}

/** Does what a failure or a refusal says to do first, and resolves to the run that it then advises. */
async function prepareNextRun(sequence, result, { way, keepsWrites }) {
  const { line, code, json, errors } = result;
  if (code === 3 && (await makeRoom(sequence, result))) return line;
  const back = waysBack(result);
  if (back) return ((keepsWrites && back.keep[0]) || back.discard).slice(PLUGIN.length);
  const fixes = errors.map(({ fix }) => fix);
  const commands = commandsIn(fixes, json.error?.next, json.operations?.[0]?.next);
  if (commands.length === 0 && /safe to run again/.test(json.operations?.[0]?.next.join())) return line;
  expect(commands, 'the commands that it advises').not.toEqual([]);
  const ways = commands.filter((one) => IS_WAY_ON.test(one)).map((one) => one.slice(PLUGIN.length));
  // What else a postponed move prints are quicker ways, for after its rollback.
  const preparations = json.status === 'postponed' ? [] : commands.filter((one) => !IS_WAY_ON.test(one));
  await runAll(sequence, preparations);
  const next = ways.find((one) => one.startsWith(way)) ?? ways[0] ?? line;
  // Asked for when a pod has stopped between two runs. The invariants would show if it had not.
  const flag = /^then run again with (--confirm-stopped .+)\.$/m.exec(json.error?.next.join('\n'))?.[1];
  return flag ? `${next} ${flag}` : next;
}

/** Follows the advice until no operation is open. Where it offers a choice, or after a kill, goes the `way` given. */
export async function recover(sequence, failure, { way, killAgain, keepsWrites }) {
  const { operations, app } = sequence;
  let result = failure;
  for (let round = 1; operations.open; round++) {
    expect(result.code, 'the exit status, with the operation still open').not.toBe(0);
    expect(round, 'rounds of advice').toBeLessThanOrEqual(MOST_ROUNDS);
    // With no replica, nothing would show which way an abandoned operation has been taken.
    const abandons = way === 'abandon' && round === 1 && app.replicas > 0;
    const line =
      abandons || result.code === KILLED
        ? `${abandons ? way : way.replace('abandon', 'resume')} ${operations.open.journal}`
        : await prepareNextRun(sequence, result, { way, keepsWrites });
    const isAbandon = line.startsWith('abandon');
    result = await runPlugin(sequence, line, { kill: round === 1 && !isAbandon ? killAgain : undefined });
    if (isAbandon) {
      // The journal of a run that died before it had saved its plan is only removed.
      const remains = await sequence.lab.api.find('ConfigMap', operations.open.journal);
      const status = remains ? 'abandoned' : 'unchanged';
      expect(result, 'abandon').toMatchObject({ code: 0, json: { operations: [{ status }] } });
      const { next } = result.json.operations[0];
      await runAll(sequence, commandsIn(next));
      for (const { kind, metadata } of /Make the same edit/.test(next.join()) ? await app.workloads() : [])
        await sequence.lab.api.patch(kind, metadata.name, patchFor(app.edit), 'strategic-merge');
    }
    await operations.update();
  }
  return result;
}
