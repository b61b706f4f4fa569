import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { allowDiscarded, expectNamed } from '../../support/copying.ts';
import { expectExit } from '../../support/expectations.ts';
import { CANNOT_COPY, idleClaim } from '../../support/moving.ts';
import { describeTree } from '../../support/trees.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';

const MB = 1e6;
const GOES_ON = 'lost its connection, and goes on';
const full = test.runIf(FULL_SUITE);

/** A claim of 40 MB, and the command that copies it to another namespace through a proxy. */
async function scene(lab, hook?) {
  const [{ volume }, namespace, via] = await Promise.all([
    idleClaim(lab, 'data'),
    lab.anotherNamespace(),
    lab.proxy(hook),
  ]);
  for (const name of ['a', 'b', 'c', 'd']) writeFileSync(join(lab.disk(volume), name), randomBytes(10 * MB));
  const expectCopied = async (claim = 'data', at = namespace) => {
    const copy = await expectNamed(lab, claim, at);
    expect(await describeTree(lab.disk(copy))).toEqual(await describeTree(lab.disk(volume)));
  };
  return { via, command: `copy pvc/data --to-namespace ${namespace} --yes`, expectCopied };
}

describe.skipIf(CANNOT_COPY).concurrent('copy, when its stream', () => {
  test('is cut, goes on with what is missing', async ({ lab }) => {
    const { via, command, expectCopied } = await scene(lab);
    // Each byte passes the proxy twice.
    void via.untilStreamed(2 * 30 * MB).then(() => via.cutStreams());
    expect(expectExit(await lab.storage(command, { via })).stderr).toContain(GOES_ON);
    expect(via.streamedBytes).toBeLessThan(2 * 60 * MB);
    await expectCopied();
  });

  full('is cut on the way to another cluster, goes on with what is missing', async ({ lab }) => {
    const [{ volume }, second] = await Promise.all([idleClaim(lab, 'data'), lab.secondCluster()]);
    for (const name of ['a', 'b', 'c', 'd'])
      writeFileSync(join(lab.disk(volume), name), randomBytes(10 * MB));
    const far = await second.proxy();
    void far.untilStreamed(30 * MB).then(() => far.cutStreams());
    const via = lab.withContexts({ first: lab.user, second: far });
    expect(
      expectExit(await lab.storage('copy pvc/data --to-context second --yes', { via })).stderr,
    ).toContain(GOES_ON);
    expect(far.streamedBytes).toBeLessThan(60 * MB);
    const copy = await expectNamed(second, 'data');
    expect(await describeTree(second.disk(copy))).toEqual(await describeTree(lab.disk(volume)));
  });

  full('falls silent, notices and goes on', async ({ lab }) => {
    const { via, command, expectCopied } = await scene(lab);
    void via.untilStreamed(20 * MB).then(() => via.stallStreams());
    expect(expectExit(await lab.storage(command, { via })).stderr).toContain(GOES_ON);
    await expectCopied();
  });

  full('is cut at both ends of a pipe, goes on at both', async ({ lab }) => {
    const [{ via, expectCopied }, other] = await Promise.all([scene(lab), lab.proxy()]);
    for (const proxy of [via, other]) void proxy.untilStreamed(15 * MB).then(() => proxy.cutStreams());
    const line = `kubectl-storage copy pvc/data - --yes |
      KUBECONFIG='${other.kubeconfig}' kubectl-storage copy - pvc/back --size 1Gi --yes`;
    const { stderr } = expectExit(await lab.spawn('bash', ['-o', 'pipefail', '-c', line], { via }).result);
    expect(stderr.split(GOES_ON)).toHaveLength(3);
    await expectCopied('back', lab.namespace);
  });

  full('is cut again and again, gives up and can be resumed', async ({ lab }) => {
    const { via, command, expectCopied } = await scene(lab);
    void (async () => {
      for (;;) await via.untilStreamed(via.streamedBytes + 2 * MB).then(() => via.cutStreams());
    })();
    expect(expectExit(await lab.storage(command, { via }), 1).stderr).toContain(
      'lost its connection 5 times',
    );
    expectExit(await lab.storage('resume pvc/data --yes'));
    await expectCopied();
  });

  full('is refused, says why at once', async ({ lab }) => {
    const { via, command } = await scene(
      lab,
      ({ subresource }, exchange) => subresource === 'exec' && exchange.respond(403),
    );
    const { stderr } = expectExit(await lab.storage(command, { via }), 1);
    expect(stderr).toContain('injected 403');
    expect(stderr).not.toContain(GOES_ON);
    await allowDiscarded(lab);
  });
});
