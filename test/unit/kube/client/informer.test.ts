import { PassThrough } from 'node:stream';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../../../src/kube/client/api-error.ts';
import { Informer } from '../../../../src/kube/client/informer.ts';
import { until } from '../../../../src/kube/client/until.ts';

// The fake clock does not reach this module's own timers.
vi.mock('node:timers/promises', () => ({
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
}));

const pod = (name, resourceVersion, phase = 'Running') => ({
  metadata: { name, resourceVersion },
  status: { phase },
});

let closed;
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] });
  closed = new AbortController();
});
afterEach(() => {
  closed.abort();
  vi.useRealTimers();
});

async function pass(ms = 0) {
  await new Promise(setImmediate);
  await vi.advanceTimersByTimeAsync(ms);
  await new Promise(setImmediate);
}

/** A list of the pod `a`, whose first watch is open. The test answers each later watch, unless `onWatch` does. */
async function following(onWatch = (watch) => watch.number === 1 && watch.open()) {
  const server = { items: [pod('a', '1')], resourceVersion: '1', requests: [], watch: undefined };
  let watches = 0;
  const source = {
    async list() {
      server.requests.push('list');
      return { items: server.items, resourceVersion: server.resourceVersion };
    },
    watch: (resourceVersion, seconds, signal) =>
      new Promise((resolve, reject) => {
        server.requests.push(`watch from ${resourceVersion} for ${seconds}`);
        const stream = new PassThrough().on('error', () => undefined);
        signal.addEventListener('abort', () => stream.destroy(new Error('aborted')));
        server.watch = {
          number: ++watches,
          open: () => resolve(stream),
          refuse: (status) => reject(new ApiError(status, '', 'GET')),
          send: (type, object) => stream.write(`${JSON.stringify({ type, object })}\n`),
          end: () => stream.end(),
          reset: () => stream.destroy(new Error('reset')),
        };
        onWatch(server.watch);
      }),
    backoff: vi.fn(async (error) => (error instanceof ApiError ? undefined : 100)),
  };
  const list = new Informer(source, closed.signal);
  const seen = [];
  list.on('seen', ({ metadata, status }) => seen.push(`${metadata.name} ${status.phase}`));
  await pass();
  return { list, server, seen, source };
}

test('a watch that we end is not taken for a lost connection', async () => {
  const { source } = await following();
  closed.abort();
  await pass();
  expect(source.backoff).not.toHaveBeenCalled();
});

test.each(['reset', 'end'])('after an early %s it replays, lists, and only then is current', async (how) => {
  const { list, server, seen } = await following();
  expect(list.current).toBe(true);
  server.watch[how]();
  await pass();
  expect(list.current).toBe(false);

  Object.assign(server, { items: [pod('b', '3')], resourceVersion: '3' });
  await pass(500);
  server.watch.open();
  await pass();
  expect(list.current).toBe(false);
  server.watch.send('DELETED', pod('a', '2', 'Succeeded'));
  await pass();
  expect(list.current).toBe(false);

  server.watch.end();
  await pass();
  expect([list.current, list.items]).toEqual([true, server.items]);
  expect(seen).toEqual(['a Running', 'a Succeeded', 'b Running']);
  expect(server.requests.slice(2)).toEqual(['watch from 1 for 1', 'list', 'watch from 3 for 25']);
});

test('a replay that is cut goes on from where it was', async () => {
  const { list, server } = await following();
  server.watch.reset();
  await pass(500);
  server.watch.open();
  server.watch.send('MODIFIED', pod('a', '2'));
  await pass();
  server.watch.reset();
  await pass(500);
  expect([list.current, server.requests.at(-1)]).toEqual([false, 'watch from 2 for 1']);
});

test.each([
  ['an event', (watch) => (watch.open(), watch.send('ERROR', { code: 410 }))],
  ['a status', (watch) => watch.refuse(410)],
])('a 410 as %s goes straight to the list', async (_, expire) => {
  const { list, server } = await following((watch) => (watch.number === 1 ? expire(watch) : watch.open()));
  expect(list.current).toBe(false);
  await pass(500);
  expect([list.current, ...server.requests.slice(2)]).toEqual([true, 'list', 'watch from 1 for 25']);
});

test('a watch that ran its full time and is opened again promptly stays current, with no list', async () => {
  const { list, server } = await following((watch) => watch.open());
  const states = [];
  list.on('change', () => states.push(list.current));
  server.watch.send('MODIFIED', pod('a', '2'));
  await pass(25_000);
  server.watch.end();
  await pass(5000);
  expect(states).not.toContain(false);
  expect([list.current, ...server.requests.slice(2)]).toEqual([true, 'watch from 2 for 25']);
});

test('it is not current while a watch is slow to open, nor once that has opened', async () => {
  const { list, server } = await following();
  await pass(25_000);
  server.watch.end();
  await pass(3000);
  expect(list.current).toBe(false);
  server.watch.open();
  await pass(500);
  expect([list.current, server.requests.at(-1)]).toEqual([false, 'watch from 1 for 1']);
});

test('when every watch is ended at once, it lists ever less often, and waits still see each list', async () => {
  const { list, server } = await following((watch) => (watch.open(), watch.end()));
  const states = [];
  list.on('change', () => list.current && states.push(list.items.length));
  server.items = [];
  for (let step = 0; step < 200; step++) await pass(100);
  expect(states.at(-1)).toBe(0);
  expect(server.requests.length).toBeLessThan(45);
});

test('a watch that was never allowed is a failure', async () => {
  const { list } = await following((watch) => watch.refuse(403));
  expect([list.current, list.failure.status]).toEqual([false, 403]);
});

/** Moves the clock and fires no timer, as a suspended process sees it. */
const sleep = (ms) => vi.setSystemTime(Date.now() + ms);

/** Answers the watch that replays the backlog. */
async function replay(server, type?, object?) {
  await pass(1500);
  server.watch.open();
  if (type) server.watch.send(type, object);
  server.watch.end();
  await pass(500);
}

test('after a sleep it is not current until it has replayed and listed', async () => {
  const { list, server, seen } = await following();
  const { streak } = list;
  sleep(60_000);
  expect(list.current).toBe(false);
  await replay(server, 'DELETED', pod('b', '2'));
  expect([list.current, list.streak, seen.includes('b Running')]).toEqual([true, streak, true]);
});

test('a backlog that has expired during a sleep ends the streak', async () => {
  const { list, server } = await following();
  const { streak } = list;
  sleep(600_000);
  await replay(server, 'ERROR', { code: 410 });
  expect(list.current).toBe(true);
  expect(list.streak).not.toBe(streak);
});

test.each([
  ['ends if a fresh list has what it waits for', [], 'ended'],
  ['gives up if a fresh list lacks it too', [pod('a', '1')], 'Gave up after 10s of waiting: a is there.'],
])('a wait whose watch has gone silent %s', async (_, items, expected) => {
  const { list, server } = await following();
  const outstanding = () => list.find('a') && 'a is there';
  const result = until({ informers: [list], outstanding, timeoutMs: 10_000 }).then(
    () => 'ended',
    (error) => error.message,
  );
  server.items = items;
  await pass(10_000);
  await replay(server);
  expect(await result).toBe(expected);
});
