import { existsSync } from 'node:fs';
import { expect } from '../harness/index.ts';
import { journalsOf, PV } from '../support/expectations.ts';
import { CANNOT_COPY, idleClaim, moveClaim } from '../support/moving.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'cleanup',
  skip: CANNOT_COPY,
  async setUp(lab) {
    const { volume, text } = await idleClaim(lab, 'data');
    await moveClaim(lab, 'data');
    lab.expectDestroyed(volume);
    return {
      command: 'cleanup --yes',
      subject: `storage-namespace-${lab.namespace}.1`,
      hasNoWayBack: true,
      async expectDone() {
        expect([await lab.api.find(PV, volume), existsSync(lab.disk(volume))]).toEqual([undefined, false]);
        expect(await journalsOf(lab)).toHaveLength(1);
        await lab.data.expect('data', text);
      },
      expectUndone: () => lab.data.expect('data', text),
    };
  },
});
