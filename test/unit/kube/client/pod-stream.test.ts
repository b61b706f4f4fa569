import { EventEmitter } from 'node:events';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test, vi } from 'vitest';
import { CHANNEL, PodStream, StreamLost } from '../../../../src/kube/client/pod-stream.ts';

class Socket extends EventEmitter {
  isPaused = true;
  unsent = [];
  pause = () => (this.isPaused = true);
  resume = () => (this.isPaused = false);
  send = (_, sent) => this.unsent.push(sent);
  terminate = () => undefined;

  say(channel, data) {
    this.emit('message', Buffer.concat([Buffer.of(CHANNEL[channel]), Buffer.from(data)]));
  }
}

function open() {
  const socket = new Socket();
  return { socket, stream: new PodStream(socket, 'pod/copy').on('error', () => undefined) };
}

afterEach(() => vi.useRealTimers());

test.for([
  ['no status', undefined, 'was cut'],
  ['a status that is cut short', '{"status":"Succ', 'failed: no cause'],
  ["the runtime's own error", '{"status":"Failure","message":"no such task"}', 'failed: no such task'],
])('takes output with %s for lost', async ([, status, how]) => {
  const { socket, stream } = open();
  socket.say('stdout', 'half');
  if (status) socket.say('status', status);
  socket.emit('close');
  await expect(text(stream)).rejects.toThrow(`The connection to pod/copy ${how}.`);
});

test('reads and writes no faster than the other side', () => {
  const { socket, stream } = open();
  socket.say('stdout', Buffer.alloc(2 ** 20));
  expect(socket.isPaused).toBe(true);
  stream.read();
  expect(socket.isPaused).toBe(false);
  expect([stream.write(Buffer.alloc(2 ** 20)), stream.write('more')]).toEqual([false, false]);
  expect(socket.unsent).toHaveLength(1);
});

test('gives up on a silent connection, but not while it is the one that does not read', () => {
  vi.useFakeTimers();
  const { socket, stream } = open();
  for (let beat = 0; beat < 10; beat++) {
    vi.advanceTimersByTime(50_000);
    socket.say('stderr', '\n');
  }
  socket.say('stdout', Buffer.alloc(2 ** 20));
  vi.advanceTimersByTime(600_000);
  expect(stream.errored).toBeNull();
  stream.read();
  vi.advanceTimersByTime(70_000);
  expect(stream.errored).toBeInstanceOf(StreamLost);
});
