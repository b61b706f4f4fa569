import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import { StreamLost } from '../../../src/kube/client/pod-stream.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { shellIn, startIdlePod } from '../support/exec.ts';

describe.runIf(FULL_SUITE).concurrent('a stream to a pod', () => {
  test('carries bytes both ways, and ends with the exit status', async ({ lab }) => {
    await startIdlePod(lab, 'idle');
    const sent = randomBytes(3_000_000);
    const stream = await (await shellIn(lab, 'idle'))(`head -c ${sent.length}; echo sorry >&2; exit 7`);
    stream.write(sent);
    expect((await buffer(stream)).equals(sent)).toBe(true);
    expect(stream).toMatchObject({ exitCode: 7, complaints: ['sorry'] });
  });

  test('fails if it is cut', async ({ lab }) => {
    await startIdlePod(lab, 'idle');
    const proxy = await lab.proxy();
    const stream = await (await shellIn(lab, 'idle', proxy))('echo half; cat');
    await once(stream, 'readable');
    proxy.cutStreams();
    await expect(text(stream)).rejects.toBeInstanceOf(StreamLost);
  });

  test('is opened again after a refusal that may pass, and as the impersonated user', async ({ lab }) => {
    await startIdlePod(lab, 'idle');
    const refusals = [(exchange) => exchange.reset(), (exchange) => exchange.respond(503)];
    const proxy = await lab.proxy((_, exchange) => refusals.shift()?.(exchange));
    expect(await text(await (await shellIn(lab, 'idle', proxy))('echo here'))).toBe('here\n');
    const asNobody = await shellIn(lab, 'idle', lab.user, { as: 'nobody' });
    await expect(asNobody('true')).rejects.toThrow(/"nobody" cannot get resource "pods\/exec"/);
  });

  test('reaches the second cluster by its context', async ({ lab }) => {
    const second = await lab.secondCluster();
    await startIdlePod(second, 'idle');
    const via = lab.withContexts({ first: lab.user, second: second.user });
    expect(await text(await (await shellIn(lab, 'idle', via, { context: 'second' }))('echo far'))).toBe(
      'far\n',
    );
    await expect((await shellIn(lab, 'idle', via))('true')).rejects.toThrow('pods "idle" not found');
  });
});
