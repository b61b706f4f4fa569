import { expect, test } from 'vitest';
import { isReady } from '../e2e/harness/app.ts';
import { withLab } from '../e2e/harness/with-lab.ts';
import { expectExit, scales } from '../e2e/support/expectations.ts';
import { setTimeout as sleep } from 'node:timers/promises';
import { floor } from './contenders.ts';
import { paired, print, ratios, ROUNDS, shown } from './figures.ts';

/** As in downtime.bench.ts: a scale-down is let through `phaseMs` after a report of its node. */
const NODES = [
  { name: 'as a kubelet does', periodMs: 10_000, phaseMs: 6000, apartMs: 3300 },
  { name: 'at once', periodMs: 10, phaseMs: 0, apartMs: 8000 },
];

async function modify(lab, _, via) {
  expectExit(await lab.storage('modify deploy/app --class fixed --yes', { via }));
}

/** A raw block volume takes the same steps but for the proof, so it shows the rest with nothing subtracted. */
const CONTENDERS = {
  restart: { run: floor },
  modify: { run: modify },
  'modify with no proof': { run: modify, block: true },
};

const when = (promise) => promise.then(() => Date.now());

/** From the request that notes the mark to the one that notes the proof, as the proxy saw them. */
function proofMsIn({ requests }) {
  const noting = (word) =>
    requests.find(({ body }) =>
      body?.metadata?.annotations?.['kubectl-storage.io/disk-proof']?.endsWith(word),
    )?.time ?? 0;
  return noting('proved') - noting('marked');
}

async function measure(lab, { run, block }, { periodMs, phaseMs }) {
  const node = await lab.privateNode({ statusPeriodMs: periodMs });
  const reported = when(lab.api.until('Node', node.name, ({ status }) => status.volumesInUse?.length));
  const pin = ({ deployment }) =>
    (deployment.spec.template.spec.nodeSelector = { 'kubernetes.io/hostname': node.name });
  const app = await lab.deployApp({ node, block, edit: pin });
  const firstReport = await reported;
  const proxy = await lab.proxy(async (request) => {
    if (scales(request, 'deployments', 0))
      await sleep((periodMs + phaseMs - ((Date.now() - firstReport) % periodMs)) % periodMs);
  });
  const isOld = ({ metadata }) => metadata.uid === app.pod.metadata.uid;
  const untilPods = (holds) => when(lab.api.untilAll('Pod', holds, { query: { labelSelector: 'app=app' } }));
  const [deleted, ready] = await Promise.all([
    untilPods((pods) => !pods.some((pod) => isOld(pod) && !pod.metadata.deletionTimestamp)),
    untilPods((pods) => pods.some((pod) => !isOld(pod) && isReady(pod))),
    run(lab, app, proxy),
  ]);
  return { downtime: ready - deleted, proof: proofMsIn(proxy) };
}

test.for(NODES)('the downtime of modify --class, on nodes that report $name', async (nodes) => {
  const names = Object.keys(CONTENDERS);
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    // Side by side, each on a node of its own.
    await Promise.all(
      names.map(async (name, index) => {
        await sleep(((index + round) % names.length) * nodes.apartMs);
        await withLab(expect.unreachable, async (lab) =>
          samples[name].push(await measure(lab, CONTENDERS[name], nodes)),
        );
      }),
    );
  }
  const [restart, whole, unproved] = names.map((name) => samples[name].map(({ downtime }) => downtime));
  const proof = samples.modify.map((sample) => sample.proof);
  const besides = paired(whole, proof, (a, b) => a - b);
  const versus = (some) => `${shown(ratios(some, restart), 'x')}; ${shown(some)}`;
  print(`modify --class against a restart, on nodes that report ${nodes.name}`, {
    restart: shown(restart),
    'with no proof': versus(unproved),
    'less the proof': versus(besides),
    'the proof': shown(proof),
    'with the proof': versus(whole),
  });
});
