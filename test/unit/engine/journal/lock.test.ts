import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { HEARTBEAT_MS, isPlainlyDead, LOCK_MS, thisProcess } from '../../../../src/engine/journal/holder.ts';
import { Fenced, JournalLock } from '../../../../src/engine/journal/lock.ts';
import { parseJournal, readSaved } from '../../../../src/engine/journal/read.ts';
import { waitForLock } from '../../../../src/engine/journal/wait-for-lock.ts';
import { ref } from '../../../../src/kube/objects/kinds.ts';
import { Refusal } from '../../../../src/lib/errors.ts';
import { MemoryApi } from '../memory-api.ts';
import { object, planAfter } from '../../commands/migrate/world.ts';

// Fake timers do not reach this module.
vi.mock('node:timers/promises', () => ({
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
}));

const plan = planAfter();
const JOURNAL = ref('ConfigMap', 'storage-deploy-app.1', 'ci');
const SECRET = { ...JOURNAL, kind: 'Secret' };
const holder = (user) => ({ token: user, user, host: 'laptop', pid: 7, processTable: 'elsewhere' });
let api;

const read = () => parseJournal(api.get(JOURNAL));
const open = (user = 'ann') =>
  JournalLock.open(api.cluster, JOURNAL.name, plan, holder(user), { labels: { team: 'a' }, runs: [] });
/** As when a laptop's lid is closed: time passes, and no timer fires. */
const suspendFor = (ms) => vi.setSystemTime(Date.now() + ms);

async function take(user, journal = read()) {
  const progress = { ...journal.progress, epoch: journal.progress.epoch + 1 };
  return JournalLock.take(
    api.cluster,
    journal,
    await readSaved(api.cluster, journal),
    holder(user),
    progress,
  );
}

beforeEach(() => {
  vi.useFakeTimers();
  api = new MemoryApi();
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

describe('opening', () => {
  test('the journal is sealed and labelled, and its manifests are in the Secret alone', async () => {
    await open();
    expect(read()).toMatchObject({ holder: holder('ann'), progress: { epoch: 1, state: 'open' } });
    expect((await readSaved(api.cluster, read())).objects).toEqual(plan.objects);
    expect(JSON.stringify(api.get(JOURNAL))).not.toContain('app:1.2.3');
    expect([JOURNAL, SECRET].map((one) => api.get(one).metadata.labels.team)).toEqual(['a', 'a']);
  });

  test('of two runs that start together, one is refused', async () => {
    const [first, second] = await Promise.allSettled([open('ann'), open('bob')]);
    expect(first.status).toBe('fulfilled');
    expect(second.reason).toBeInstanceOf(Refusal);
    expect(second.reason.message).toBe('ann on laptop (process 7) is working on deploy/app.');
  });

  test('a creation whose answer was lost is known as our own', async () => {
    api.beforeNext('POST', ({ body }) => api.put(body));
    const lock = await open();
    expect(await readSaved(api.cluster, read())).toEqual(lock.saved);
  });

  test("a user's Secret of the same name is left alone", async () => {
    const theirs = api.put(object('Secret', JOURNAL.name, { type: 'Opaque' }));
    await expect(open()).rejects.toThrow('does not belong to a journal');
    expect(api.get(SECRET)).toEqual(theirs);
  });
});

describe('taking over', () => {
  test('of two runs that have read the same journal, the second is refused', async () => {
    await (await open()).release();
    const journal = read();
    await take('bob', journal);
    await expect(take('cy', journal)).rejects.toThrow('bob on laptop');
    expect(read()).toMatchObject({ holder: holder('bob'), progress: { epoch: 2 } });
  });

  test('it is refused if the holder has beaten since the journal was read', async () => {
    await open();
    const journal = read();
    await vi.advanceTimersByTimeAsync(HEARTBEAT_MS);
    await expect(take('bob', journal)).rejects.toThrow('ann on laptop');
  });

  test.for([
    ['save', (lock) => lock.save()],
    ['release', (lock) => lock.release()],
    ['revise', (lock) => lock.revise({})],
    ['write to anything else', (lock) => lock.assertHeld()],
  ])('a holder that wakes up afterwards cannot %s', async ([, act]) => {
    const lock = await open();
    suspendFor(LOCK_MS);
    await take('bob');
    const before = api.writes.length;
    await expect(act(lock)).rejects.toThrow(Fenced);
    expect(lock.lost.signal.aborted).toBe(true);
    expect(api.writes.slice(before).map(({ status }) => status)).toEqual([422]);
  });

  test('the heartbeat finds it out unasked', async () => {
    const lock = await open();
    await take('bob');
    await vi.advanceTimersByTimeAsync(HEARTBEAT_MS);
    expect(lock.lost.signal.reason).toBeInstanceOf(Fenced);
  });

  test.each([
    [LOCK_MS / 2 - 1, 0],
    [LOCK_MS / 2, 1],
    [LOCK_MS * 100, 1],
  ])(
    'after %i ms of silence, a holder that nobody has replaced goes on after %i renewals',
    async (ms, count) => {
      const lock = await open();
      api.writes = [];
      suspendFor(ms);
      await Promise.all([lock.assertHeld(), lock.assertHeld()]);
      expect(api.writes).toHaveLength(count);
    },
  );
});

describe('saving', () => {
  test('a slow save is not overtaken', async () => {
    const lock = await open();
    api.beforeNext('PATCH', () => new Promise((resolve) => setTimeout(resolve, 500)));
    lock.progress.reached = 'stop';
    const first = lock.save();
    await vi.advanceTimersByTimeAsync(100);
    lock.progress.reached = 'swap';
    const second = lock.save();
    await vi.advanceTimersByTimeAsync(400);
    await Promise.all([first, second]);
    expect(read().progress.reached).toBe('swap');
  });

  test.each([403, 422])('a save that is denied with %i fails alone', async (status) => {
    const lock = await open();
    api.beforeNext('PATCH', () => status);
    lock.progress.reached = 'stop';
    await expect(lock.save()).rejects.toMatchObject({ status });
    await lock.save();
    expect(read().progress.reached).toBe('stop');
  });

  test('releasing lets go and ends the heartbeat, and can be repeated', async () => {
    const lock = await open();
    await lock.release();
    await lock.release();
    await vi.advanceTimersByTimeAsync(LOCK_MS);
    expect(read().holder).toBeUndefined();
    expect(lock.lost.signal.aborted).toBe(false);
  });

  test('revisions add up, and the planned manifests stay', async () => {
    const lock = await open();
    const [a, b] = [object('Service', 'a'), object('Service', 'b')];
    await lock.revise({ a, b: a });
    await lock.revise({ b });
    const { objects, revised } = await readSaved(api.cluster, read());
    expect([objects, revised]).toEqual([plan.objects, { a, b }]);
  });

  test('a revision that cannot be stored is not referred to', async () => {
    const lock = await open();
    api.beforeNext('POST', () => 403);
    await expect(lock.revise({ a: object('Service', 'a') })).rejects.toMatchObject({ status: 403 });
    await lock.save();
    expect((await readSaved(api.cluster, read())).revised).toEqual({});
  });
});

describe('a journal that is deleted under its holder', () => {
  test.each([true, false])('is written again whole (Secrets collected: %s)', async (collected) => {
    const lock = await open();
    await lock.revise({ a: object('Service', 'a') });
    const secrets = [SECRET, { ...SECRET, name: lock.progress.revision }];
    for (const gone of [JOURNAL, ...(collected ? secrets : [])]) api.remove(gone);
    lock.progress.reached = 'swap';
    await lock.save();
    expect(read()).toMatchObject({ holder: holder('ann'), progress: { reached: 'swap' } });
    expect(await readSaved(api.cluster, read())).toEqual(lock.saved);
    for (const secret of secrets)
      expect(api.get(secret).metadata.ownerReferences[0].uid).toBe(api.get(JOURNAL).metadata.uid);
  });

  test('stays deleted once the lock has expired, since another run may have ended it', async () => {
    const lock = await open();
    suspendFor(LOCK_MS);
    api.remove(JOURNAL);
    await expect(lock.save()).rejects.toThrow(Fenced);
    expect(api.get(JOURNAL)).toBeUndefined();
  });

  test("is not written over a new operation's", async () => {
    const lock = await open();
    api.remove(JOURNAL);
    await open('bob');
    await expect(lock.save()).rejects.toThrow(Fenced);
    expect(read().holder.user).toBe('bob');
  });
});

describe('waiting for the lock', () => {
  const waitForIt = (onWaiting = () => undefined) =>
    waitForLock(api.cluster, read(), onWaiting).catch((error) => error);

  test.for([
    ['has let go', (lock) => lock.release()],
    ['has long been silent', () => suspendFor(61_000)],
  ])('there is no wait for a holder that %s', async ([, act]) => {
    await act(await open());
    const onWaiting = vi.fn();
    expect(await waitForIt(onWaiting)).toEqual(read());
    expect(onWaiting).not.toHaveBeenCalled();
  });

  test('a silent holder is waited for until its lock expires', async () => {
    (await open()).stopHeartbeat();
    const [onWaiting, ended] = [vi.fn(), vi.fn()];
    void waitForIt(onWaiting).then(ended);
    await vi.advanceTimersByTimeAsync(LOCK_MS - 1);
    expect(onWaiting.mock.calls).toEqual([[holder('ann')]]);
    expect(ended).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(ended.mock.calls).toEqual([[read()]]);
  });

  test.for([
    ['beats', () => undefined, 'ann on laptop (process 7) is working'],
    ['ends', (lock) => lock.release(), 'has just ended'],
    ['is replaced', () => take('bob'), 'bob on laptop (process 7) is working'],
    ['loses its journal', () => api.remove(JOURNAL), 'ann on laptop (process 7) is working'],
  ])('it is refused if the holder %s', async ([, act, message]) => {
    const lock = await open();
    const waiting = waitForIt();
    await act(lock);
    await vi.advanceTimersByTimeAsync(HEARTBEAT_MS * 2);
    expect(await waiting).toBeInstanceOf(Refusal);
    expect((await waiting).message).toContain(message);
  });

  test.each([
    ['has exited', {}, 'ESRCH', 0, true],
    ['runs', {}, undefined, 0, false],
    ["is another user's", {}, 'EPERM', 0, false],
    ['is on another machine', { processTable: 'elsewhere' }, 'ESRCH', 0, false],
    ['names no single process', { pid: -1 }, 'ESRCH', 0, false],
    ['may only have a slow clock', {}, undefined, 60_000, false],
    ['has been silent for longer than that', {}, undefined, 60_001, true],
  ])('whether a holder that %s is plainly dead', (_, fields, code, silentMs, expected) => {
    vi.spyOn(process, 'kill').mockImplementation(() => {
      if (code) throw Object.assign(new Error(code), { code });
      return true;
    });
    const heartbeat = new Date(Date.now() - silentMs).toISOString();
    expect(isPlainlyDead({ ...thisProcess('ann'), ...fields }, heartbeat)).toBe(expected);
  });
});
