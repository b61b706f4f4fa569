import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { COPY_EXIT } from '../../src/steps/copying/protocol.ts';
import { relayCalls } from '../../src/steps/copying/relay-calls.ts';
import { plantTree } from '../e2e/support/trees.ts';
import { FULL_SUITE } from '../full-suite.ts';
import { KEEPS_CTIME, test, WITH_GNU } from './copy-disks.ts';
import { startLinked } from './copy-sessions.ts';

/** Runs a pass that can reach the old volume only through the relay. `tamper` may replace the sender's sessions. */
async function relayed(disks, pass, options = {}, tamper = (sender) => sender) {
  const sender = startLinked(disks, 'send', options);
  const receiver = startLinked(disks, pass, { ...options, PEER: 'plugin', SOURCE: '/nowhere' });
  void relayCalls(tamper(sender), receiver, () => undefined);
  return receiver.ended.finally(sender.kill);
}

describe.concurrent('a pass through the plugin', () => {
  test.for([['BusyBox', {}], ...(FULL_SUITE ? [['GNU', WITH_GNU]] : [])])(
    "copies all metadata with %s's tools, and in the downtime reads only what has changed",
    async ([, options], { disks }) => {
      await plantTree(disks.source);
      await disks.age();
      for (const pass of ['trial', 'first'])
        expect(await relayed(disks, pass, options)).toMatchObject({ code: 0, stderr: '' });
      fs.writeFileSync(join(disks.source, 'new'), 'since the first pass');
      const result = KEEPS_CTIME ? { method: 'changed', compared: 2 } : { method: 'file-system' };
      expect(await relayed(disks, 'final', options)).toMatchObject({ code: 0, stderr: '', result });
      await disks.expectSame();
    },
  );

  test.runIf(FULL_SUITE)(
    "takes the sender's silent work for progress",
    { timeout: 120_000 },
    async ({ disks }) => {
      fs.writeFileSync(join(disks.source, 'file'), 'text');
      const slow = 'for i in $(seq 25); do head -c 1 /dev/zero >/dev/null; sleep 1; done';
      fs.writeFileSync(join(disks.root, 'du'), `#!/bin/sh\n${slow}\necho 1\n`, { mode: 0o755 });
      const options = {
        ...WITH_GNU,
        PATH: `${disks.root}:${process.env.PATH}`,
        ROOM_KB: '100',
        STALL_SECONDS: '15',
      };
      expect(await relayed(disks, 'final', options)).toMatchObject({ code: 0 });
    },
  );

  test('ends as dropped if an answer lacks its last byte', async ({ disks }) => {
    fs.writeFileSync(join(disks.source, 'file'), 'text');
    const shortening = (sender) => ({
      async open(word) {
        const stream = await sender.open(word);
        const push = stream.push.bind(stream);
        stream.push = (chunk) => push(chunk?.toString().endsWith('file\n') ? chunk.subarray(0, -1) : chunk);
        return stream;
      },
    });
    const ended = await relayed(disks, 'final', {}, shortening);
    expect(ended).toMatchObject({ code: COPY_EXIT.dropped, result: undefined });
  });

  test.for(['send', 'receive', 'final'])('ends a pod for %s that hears nothing', async (pass, { disks }) => {
    const pod = startLinked(disks, pass, { LEASE_SECONDS: '1', PEER: 'plugin' });
    expect(await pod.ended).toMatchObject({ code: COPY_EXIT.dropped });
  });
});
