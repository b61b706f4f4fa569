import { expect } from 'vitest';
import { isHeartbeat } from '../support/expectations.ts';
import { meddle, MEDDLING } from './meddling.ts';
import { SHORT_TIMEOUT_MS, STALLS } from './stalls.ts';

/** A shell command, so that another build can be held to the model. */
const PROGRAM = process.env.SEQUENCE_PLUGIN ?? 'kubectl-storage';

export const KILLED = 137;
const INTERRUPTED = 130;
export const LABEL = ['team', 'storage'];
/** About how many writes come before a stop. */
const EARLY_WRITES = 6;

const nth = (percent, writes) => 1 + Math.floor((percent * writes) / 100);

function flagsFor(line, timeout) {
  const [command] = line.split(' ');
  const asks = !['audit', 'wait'].includes(command) && (command !== 'status' || line.includes('--prune'));
  const waits = !['audit', 'status', 'abandon', 'apply'].includes(command) && !line.includes('--timeout');
  // The meddler holds a write for as long as they need.
  return `-o json --request-timeout 4m${asks ? ' --yes' : ''}${waits ? ` --timeout ${timeout}` : ''}`;
}

function unlabelled(writes) {
  const [key, value] = LABEL;
  return writes
    .filter(({ verb, subresource }) => verb === 'create' && !subresource)
    .filter(({ body }) => body.metadata.labels?.[key] !== value)
    .map(({ resource, name }) => `${resource}/${name}`);
}

/**
 * Runs the plugin, with someone meddling before one of its writes and a kill at another, or with a stall, and asserts what holds for
 * every run. `line` is read by a shell, as advice is.
 */
export async function runPlugin(sequence, line, { during, kill, stall, writes = 12 } = {}) {
  const meddleAt = during && nth(during.percent, MEDDLING[during.what].early ? EARLY_WRITES : writes);
  const killAt = kill && nth(kill.percent, writes);
  let count = 0;
  let meddled;
  const proxy = await sequence.lab.proxy(async (request, exchange) => {
    if (!request.isWrite || isHeartbeat(request)) return;
    const number = ++count;
    const write = `write ${number} (${request.verb} ${request.resource}/${request.name})`;
    if (number === meddleAt) {
      sequence.note(`  before ${write}:`);
      meddled = meddle(sequence, during, true);
    }
    // Writes that are sent side by side wait too, so that what the meddler has seen stays true.
    await meddled;
    stalling?.onWrite?.(number);
    if (number !== killAt) return;
    if (kill.gently) {
      sequence.note(`  interrupted at ${write}`);
      return run.kill('SIGTERM');
    }
    if (kill.landed) await exchange.forward();
    sequence.note(`  killed ${kill.landed ? 'after' : 'before'} ${write}`);
    run.kill('SIGKILL');
    exchange.reset();
  });
  sequence.note(`$ ${line}`);
  if (/^rollback .*--discard-writes/.test(line)) sequence.discardsWrites = true;
  // A reader that comes after the last check never lets go of the volume.
  const timeout = stall ? `${SHORT_TIMEOUT_MS}ms` : during?.what === 'new user' ? '25s' : '90s';
  const script = `exec ${PROGRAM} ${line} ${flagsFor(line, timeout)}`;
  const run = sequence.lab.spawn('sh', ['-c', script], { via: proxy });
  const stalling =
    stall && STALLS[stall.what](sequence, run, { ...stall, write: nth(stall.percent, writes) });
  const result = await run.result;
  const { code, stdout, stderr } = result;
  sequence.transcript.noteExit(result, `, after ${count} writes`);
  await meddled;
  await stalling?.end?.();
  proxy.stop();

  expect(kill ? [0, 1, 3, kill.gently ? INTERRUPTED : KILLED] : [0, 1, 3], 'the exit status').toContain(code);
  expect(stdout + stderr).not.toMatch(/Unexpected|\n +at /);
  if (code === 3 || /--dry-run|--out/.test(line)) {
    const sent = proxy.writes.map(({ verb, resource, name }) => `${verb} ${resource}/${name}`);
    expect(sent, 'the writes of a refusal or a dry run').toEqual([]);
  }
  if (line.includes('--label')) expect(unlabelled(proxy.writes), 'created without the label').toEqual([]);
  const json = code === KILLED ? {} : JSON.parse(stdout);
  const errors = (json.findings ?? []).filter(({ severity }) => severity === 'error');
  for (const { id, object } of errors) sequence.note(`  ${id}: ${object}`);
  return { line, code, json, errors };
}
