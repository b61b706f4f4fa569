import { type Advice, type Invocation, shell } from '../lib/shell.ts';
import { hasCopy, type Holding } from './retirement.ts';

/** Deletes these retired volumes and no others, each only if its data is known to be on another. */
export function cleanupOfCommand(namespace: string, volumes: string[]): Invocation {
  return shell`kubectl storage cleanup ${volumes.map((volume) => `pv/${volume}`)} -n ${namespace}`;
}

/** Deletes a retired volume although it may hold the only copy of its data. */
export function discardDataCommand(namespace: string, volume: string): Invocation {
  return shell`kubectl storage cleanup ${`pv/${volume}`} --discard-data -n ${namespace}`;
}

/** Advice on deleting one retired volume. It needs `--discard-data` unless another volume has the same data. */
export function deletionAdvice(namespace: string, volume: string, holds: Holding): Advice[] {
  return hasCopy({ holds })
    ? ['To delete it:', cleanupOfCommand(namespace, [volume])]
    : ['It may be the only copy. Once you need nothing on it:', discardDataCommand(namespace, volume)];
}
