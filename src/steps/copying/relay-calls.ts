import { once } from 'node:events';
import type { PodStream } from '../../kube/client/pod-stream.ts';
import { Failure } from '../../lib/errors.ts';

interface Sessions {
  open(word: string): Promise<PodStream>;
}

/** A session ended while it waited for a call, as all do when their pod ends. */
export class SessionEnded extends Failure {}

/**
 * Carries the calls of the receiver's relay-call.sh to the sender, and the answers back. One pair of sessions is always
 * open and waits for the next call. Resolves to the first trouble, after which it takes no more calls.
 */
export function relayCalls(
  sender: Sessions,
  receiver: Sessions,
  count: (bytes: number) => void,
): Promise<unknown> {
  return new Promise((resolve) => {
    let hasTrouble = false;
    const stop = (trouble: unknown): void => {
      hasTrouble = true;
      resolve(trouble);
    };
    const open = async (pod: Sessions, word: string): Promise<PodStream> => {
      const stream = await pod.open(word);
      if (stream.errored) throw stream.errored;
      return stream.on('error', stop);
    };
    const serve = async (): Promise<void> => {
      while (!hasTrouble) {
        const [call, answer] = await Promise.all([
          open(receiver, 'accept_call'),
          open(sender, 'answer_call'),
        ]);
        call.pipe(answer).pipe(call);
        answer.on('data', ({ length }: Buffer) => count(length));
        const [request] = (await Promise.race([once(call, 'data'), once(call, 'end')])) as [Buffer?];
        const complaints = [...call.complaints, ...answer.complaints].join(' ');
        if (!request) throw new SessionEnded(`A pod stopped waiting for calls. ${complaints}`.trim());
      }
    };
    serve().catch(stop);
  });
}
