import { EventEmitter, once } from 'node:events';
import { follow } from '../../lab/api/follow.ts';
import { isReady } from '../harness/app.ts';

export const OWN_PODS = { labelSelector: 'app=app' };

export const isUp = (pod) => isReady(pod) && !pod.metadata.deletionTimestamp;
export const claimOf = ({ volumes }) => volumes?.[0]?.persistentVolumeClaim?.claimName;
export const ordinalOf = ({ metadata }) => Number(metadata.name.split('-').at(-1));

/** Replicas that share a claim all have disk 0. */
export function diskOf(pod) {
  return claimOf(pod.spec)?.endsWith(`-${pod.metadata.name}`) ? ordinalOf(pod) : 0;
}

/** Every pod that the application has had. It emits `created` with each, and `ready`. */
export class PodHistory extends EventEmitter {
  /** By uid, a pod's `uid`, `name`, the `ordinal` of its disk, and whether it `wasReady` at any time. */
  all = new Map();

  constructor(lab) {
    super();
    const ended = new AbortController();
    lab.defer(() => ended.abort());
    void this.watch(lab.api, ended.signal);
  }

  async watch(api, signal) {
    for await (const { objects } of follow(api, 'Pod', OWN_PODS, signal))
      for (const pod of objects) this.observe(pod);
  }

  observe(pod) {
    const { uid, name } = pod.metadata;
    if (!this.all.has(uid)) {
      this.all.set(uid, { uid, name, ordinal: diskOf(pod), wasReady: false });
      this.emit('created', pod);
    }
    if (!isUp(pod)) return;
    this.all.get(uid).wasReady = true;
    this.emit('ready');
  }

  /** Once it has heard that these pods are Ready, it has heard of all that came before. */
  async catchUp(pods) {
    while (!pods.every(({ metadata }) => this.all.get(metadata.uid)?.wasReady)) await once(this, 'ready');
  }
}
