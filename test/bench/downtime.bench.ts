import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { scales } from '../e2e/support/expectations.ts';
import { isReady } from '../e2e/harness/app.ts';
import { withLab } from '../e2e/harness/index.ts';
import { floor, plugin, runbook } from './contenders.ts';
import { paired, print, ratios, ROUNDS, shown } from './figures.ts';

/**
 * Each scale-down is let through `phaseMs` after a report of its node, and contenders start `apartMs` apart, so that
 * no two are busy at once. A mount waits for a report too, so the kubelet's period hides any difference below 10 s.
 */
const NODES = [
  { name: 'as a kubelet does', periodMs: 10_000, phaseMs: 6000, apartMs: 833 },
  { name: 'at once', periodMs: 10, phaseMs: 0, apartMs: 2500 },
];
const LATENCY_MS = 100;

const onBothClasses = (name, run) =>
  ['standard', 'slow'].map((storage) => ({ name: `${name} on ${storage}`, storage, run }));
const CONTENDERS = [
  ...onBothClasses('floor', floor),
  ...['rename', 'keep'].flatMap((claims) => [
    ...onBothClasses(claims, plugin(claims)),
    ...onBothClasses(`runbook ${claims}`, runbook(claims)),
  ]),
  { name: '8 claims', storage: 'standard', run: plugin('rename'), claims: [...'abcdefgh'] },
  { name: 'with latency', storage: 'standard', run: plugin('rename'), latencyMs: LATENCY_MS },
];

const when = (promise) => promise.then(() => Date.now());

/** Times come from watches on the API server and from the proxy, never from the contender. */
async function measure(lab, { storage, run, claims, latencyMs = 0 }, { periodMs, phaseMs }) {
  const node = await lab.privateNode({ statusPeriodMs: periodMs });
  const reported = when(lab.api.until('Node', node.name, ({ status }) => status.volumesInUse?.length));
  const app = await lab.deployApp({
    node,
    class: storage,
    claims,
    edit: ({ deployment }) => pin(deployment, node),
  });
  const firstReport = await reported;
  const proxy = await lab.proxy(async (request) => {
    if (!scales(request, 'deployments', 0)) return;
    await sleep((periodMs + phaseMs - ((Date.now() - firstReport) % periodMs)) % periodMs);
  });
  proxy.latencyMs = latencyMs;
  const isOld = ({ metadata }) => metadata.uid === app.pod.metadata.uid;
  const [deleted, released, ready] = await Promise.all([
    when(
      lab.api.untilAll('Pod', (pods) => !pods.some((pod) => isOld(pod) && !pod.metadata.deletionTimestamp)),
    ),
    when(
      lab.api.untilAll(
        'VolumeAttachment',
        (all) => !all.some(({ spec }) => app.volumes.includes(spec.source.persistentVolumeName)),
      ),
    ),
    when(lab.api.untilAll('Pod', (pods) => pods.some((pod) => !isOld(pod) && isReady(pod)))),
    run(lab, app, proxy),
  ]);
  const scaleUp = proxy.requests.findLast((request) => scales(request, request.resource, 1));
  return { downtime: ready - deleted, reaction: scaleUp.time - released };
}

/** The new pod must meet the same node's reports as the old one. */
function pin(deployment, node) {
  deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': node.name };
}

test.for(NODES)('downtime, on nodes that report $name', async (nodes) => {
  const samples = Object.fromEntries(CONTENDERS.map(({ name }) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    // Side by side, each on a node of its own.
    const order = CONTENDERS.map((_, index) => CONTENDERS[(index + round) % CONTENDERS.length]);
    await Promise.all(
      order.map(async (contender, index) => {
        await sleep(index * nodes.apartMs);
        await withLab(expect.unreachable, async (lab) =>
          samples[contender.name].push(await measure(lab, contender, nodes)),
        );
      }),
    );
  }
  const of = (figure) => (name) => samples[name].map((sample) => sample[figure]);
  const [downtime, reaction] = [of('downtime'), of('reaction')];
  const versus = (a, b) =>
    `${shown(ratios(downtime(a), downtime(b)), 'x')}; ${shown(paired(downtime(a), downtime(b), (x, y) => x - y))}`;
  const modes = ['rename', 'keep'].flatMap((claims) =>
    ['standard', 'slow'].map((storage) => [`${claims} on ${storage}`, storage]),
  );
  const each = (figure) => Object.fromEntries(CONTENDERS.map(({ name }) => [name, shown(figure(name))]));
  print(`Downtime, on nodes that report ${nodes.name}`, each(downtime));
  print(
    'Against the floor',
    Object.fromEntries(modes.map(([name, storage]) => [name, versus(name, `floor on ${storage}`)])),
  );
  print(
    'Against the runbook',
    Object.fromEntries(modes.map(([name]) => [name, versus(name, `runbook ${name}`)])),
  );
  print('8 claims against 1', { rename: versus('8 claims', 'rename on standard') });
  print('From the last evidence of release to the scale-up request', each(reaction));
});
