import { fileURLToPath } from 'node:url';
import { expect, test } from '../../harness/index.ts';
import { KEY } from '../../harness/terminal.ts';

const JENKINS = fileURLToPath(new URL('../../../../examples/jenkins.yaml', import.meta.url));
const CONFIRM = 'Go ahead? (y/N)';

test.concurrent('the usual plan fits 80x24 with its prompt', async ({ lab }) => {
  lab.requireLab();
  await lab.kubectl(['apply', '-f', JENKINS]);
  await lab.kubectl('rollout status deploy/jenkins');
  const terminal = lab.terminal('migrate jenkins');
  const screen = await terminal.shows(CONFIRM);
  expect(screen).toBe(terminal.text);
  expect(screen).toMatch(
    /^Migrate deploy\/jenkins to sts\/jenkins \(context .*\)\n +before deploy\/jenkins → pvc\/jenkins-home .*\)\n +after +sts\/jenkins +→ pvc\/home-jenkins-0 .*\)\n/,
  );
  expect(screen).toMatch(/┌.*\(downtime starts\)\n(│.*\n)+└.*\(downtime ends\)\n/);
  terminal.type('y', KEY.enter);
  const { code, text, isSane } = await terminal.ended();
  expect({ code, isSane }).toEqual({ code: 0, isSane: true });
  expect(text.match(/^✓ \[\d+\/12\]/gm)).toHaveLength(12);
});
