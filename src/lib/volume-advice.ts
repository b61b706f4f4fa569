import { createHash } from 'node:crypto';
import { type Invocation, type Advice, shell } from './shell.ts';

const MAX_STEM = 200;

/**
 * The patch applies only while the volume is Available. If the volume has been bound since, a new `claimRef` would take
 * it away from its claim.
 */
export function reserveAdvice(volume: string, namespace: string): Advice[] {
  const patch = [
    { op: 'test', path: '/status/phase', value: 'Available' },
    { op: 'add', path: '/spec/claimRef', value: { namespace, name: volume } },
  ];
  return [
    'Find out who owns the volume. To keep other claims from binding it, reserve it for a claim named after it:',
    shell`kubectl patch pv ${volume} --type=json -p ${JSON.stringify(patch)}`,
  ];
}

/**
 * The command that creates a new claim for a volume that `claim` used to have. The new claim's name includes a hash of
 * the volume's name, so each former volume gets a different one.
 */
export function claimDisplacedCommand(volume: string, claim: string, namespace: string): Invocation {
  const stem = claim.slice(0, MAX_STEM).replace(/[.-]+$/, '');
  const name = `${stem}-before-${createHash('sha256').update(volume).digest('hex').slice(0, 5)}`;
  return shell`kubectl storage rebind ${`pv/${volume}`} ${name} -n ${namespace}`;
}
