import { expect } from 'vitest';
import { adviceIn, PLUGIN, runInShell } from './advice.ts';
import { cleanup, leaving, restore } from './commands.ts';

/** What a printed command may do to the model, by its words and by the `operation` that printed it. */
export async function planOfAdvice(sequence, command, operation) {
  const line = command.slice(PLUGIN.length).replace(/ CLAIM\b/, ` pasted-${++sequence.pastes}`);
  const [verb] = line.split(' ');
  if (verb === 'rollback') return { line, undoes: operation };
  if (verb === 'cleanup') return cleanup(sequence, line, operation);
  if (verb === 'restore') return restore(sequence, line, operation.snapshots);
  if (verb === 'move') return { line, swaps: leaving(sequence.app.disks) };
  return { line, isFinal: verb === 'snapshot' };
}

/** Runs a command that has just succeeded once more. It may be refused, but must undo and displace nothing. */
export async function repeat(sequence, line) {
  const { app, operations } = sequence;
  const states = operations.all.map((operation) => [operation, operation.state]);
  const { disks, shape } = app;
  const code = await sequence.runCommand({
    line,
    isRepeat: true,
    isFinal: /^(snapshot|cleanup|copy)/.test(line),
  });
  expect(code, 'the exit status of a command that is run again').toBeOneOf([0, 3]);
  expect([app.shape, app.disks], 'the application, after a command was run again').toEqual([shape, disks]);
  for (const [{ journal, state }, before] of states) expect(state, `the state of ${journal}`).toBe(before);
}

export async function pasteTwice(sequence, command, operation, step) {
  if (!command.startsWith(PLUGIN)) {
    await runInShell(sequence, command);
    await runInShell(sequence, command, { mayFail: true });
    return sequence.expectSound();
  }
  const plan = await planOfAdvice(sequence, command, operation);
  await sequence.runCommand(plan, step);
  if (plan.result.code === 0) await repeat(sequence, plan.result.line);
}

/** Pastes one of the commands that the last run of `plan` has printed, twice. */
export async function pasteAny(sequence, plan, { paste, keepsWrites }) {
  const commands = adviceIn(plan.result);
  if (commands.length === 0) return;
  sequence.note('  its advice is pasted twice');
  await pasteTwice(sequence, commands[paste % commands.length], plan.undoes ?? plan, { keepsWrites });
}
