import { setTimeout as sleep } from 'node:timers/promises';
import { tolerate } from '../../lab/api/client.ts';
import { POD } from '../harness/index.ts';

/** The `--timeout` of a run that is to stall. On a busy machine an earlier wait may use it up, which is as good a failure. */
export const SHORT_TIMEOUT_MS = 8000;

/** Calls `act` with the application's new pod of this number, and returns the function that calls that off. */
function onNewPod({ app }, number, act) {
  let seen = 0;
  const listener = (pod) => ++seen === number && act(pod);
  app.pods.on('created', listener);
  return () => app.pods.off('created', listener);
}

/** As when a laptop sleeps. */
async function freeze(sequence, run, when) {
  if (run.ended) return;
  run.kill('SIGSTOP');
  sequence.note(`  frozen past its timeout, ${when}`);
  await sleep(SHORT_TIMEOUT_MS + 200);
  run.kill('SIGCONT');
}

/**
 * What makes a run outlast its timeout. Each takes `(sequence, run, { pick, write })`, and returns `onWrite(number)` if
 * it needs that, and `end()` if it has something to undo once the run has exited.
 */
export const STALLS = {
  'frozen after a write': (sequence, run, { write }) => ({
    // A moment later, when the run has had its answer and may be waiting.
    onWrite: (number) => number === write && setTimeout(freeze, 100, sequence, run, `after write ${number}`),
  }),
  'frozen at the start': (sequence, run) => ({
    end: onNewPod(sequence, 1, ({ metadata }) => freeze(sequence, run, `as pod/${metadata.name} starts`)),
  }),
  'a replica is not Ready'(sequence, run, { pick }) {
    const mark = ({ metadata: { name, uid } }, value) =>
      sequence.lab.api
        .patch('Pod', name, { metadata: { uid, annotations: { [POD.neverReady]: value } } })
        .catch(tolerate(404, 409, 422));
    let marked;
    const callOff = onNewPod(sequence, 1 + (pick % Math.max(sequence.app.replicas, 1)), (pod) => {
      sequence.note(`  pod/${pod.metadata.name} fails its readiness probe until the run ends`);
      marked = mark(pod, 'true').then(() => pod);
    });
    return {
      async end() {
        callOff();
        if (marked) await mark(await marked, null);
      },
    };
  },
};
