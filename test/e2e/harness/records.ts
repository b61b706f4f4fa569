import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api } from '../../lab/api/client.ts';
import type { Identity } from './identities.ts';

/** Reads the lines that a JSON Lines file gains from now on, and keeps those that mention `word`. */
export function tail<T>(file: string, word = ''): () => T[] {
  let offset = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  let records: T[] = [];
  return () => {
    const descriptor = openSync(file, 'a+');
    const buffer = Buffer.alloc(fstatSync(descriptor).size - offset);
    const length = readSync(descriptor, buffer, 0, buffer.length, offset);
    closeSync(descriptor);
    const whole = buffer.subarray(0, buffer.subarray(0, length).lastIndexOf('\n') + 1);
    offset += whole.length;
    const lines = whole.toString().split('\n');
    // The first line may be the end of one that was being written when reading began.
    const wanted = lines.filter((line) => /^\{"(time|kind)"/.test(line) && line.includes(word));
    records = [...records, ...wanted.map((line) => JSON.parse(line) as T)];
    return records;
  };
}

export interface AuditEvent {
  verb: string;
  requestURI: string;
  requestReceivedTimestamp: string;
  user: { username: string };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  requestObject?: { dryRun?: string[] };
  responseStatus?: { code: number };
}

export interface Write {
  time: number;
  verb: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  dryRun: boolean;
  status?: number;
}

/** What a user has asked the API server to change, by its audit log. Access reviews are left out. */
export async function writesOf({ user, connection }: Identity, events: () => AuditEvent[]): Promise<Write[]> {
  // A request is logged as it ends, so one more, made now, marks the end of all earlier ones.
  const marker = randomUUID();
  const review = { body: { kind: 'SelfSubjectReview' }, query: { fieldManager: marker } };
  await new Api(connection).request('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', review);
  while (!events().some(({ requestURI }) => requestURI.includes(marker))) await sleep(10);
  return events()
    .filter((event) => event.user.username === user && !event.objectRef?.resource.endsWith('reviews'))
    .map(({ verb, objectRef, requestURI, requestObject, requestReceivedTimestamp, responseStatus }) => ({
      time: Date.parse(requestReceivedTimestamp),
      verb,
      resource: objectRef?.resource,
      subresource: objectRef?.subresource,
      namespace: objectRef?.namespace,
      name: objectRef?.name,
      dryRun: requestObject ? !!requestObject.dryRun?.length : /[?&]dryRun=/.test(requestURI),
      status: responseStatus?.code,
    }));
}
