import { createHash } from 'node:crypto';
import { type Invocation, type Advice, shell } from './shell.ts';

const MAX_STEM = 200;

/** The patch tests the phase: on a volume that has been bound since, a new `claimRef` would take it from its claim. */
export function reserveAdvice(volume: string, namespace: string): Advice[] {
  const patch = [
    { op: 'test', path: '/status/phase', value: 'Available' },
    { op: 'add', path: '/spec/claimRef', value: { namespace, name: volume } },
  ];
  return [
    'Ask whose it is. To keep claims from binding it, reserve it for a claim of its own name:',
    shell`kubectl patch pv ${volume} --type=json -p ${JSON.stringify(patch)}`,
  ];
}

/** Gives a volume that `claim` has left a claim of its own. The name differs for each volume that the claim has had. */
export function claimDisplacedCommand(volume: string, claim: string, namespace: string): Invocation {
  const stem = claim.slice(0, MAX_STEM).replace(/[.-]+$/, '');
  const name = `${stem}-before-${createHash('sha256').update(volume).digest('hex').slice(0, 5)}`;
  return shell`kubectl storage rebind ${`pv/${volume}`} ${name} -n ${namespace}`;
}
