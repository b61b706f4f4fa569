// The first object that a rehearsal makes, and the last that it removes: its scratch namespace or, with `-n`, a
// ConfigMap. It says who is at work, so that a later run can tell a killed rehearsal from a live one.
import { setTimeout as pause } from 'node:timers/promises';
import { hasStatus, ignoreStatus } from '../../kube/client/api-error.ts';
import { whoAmI } from '../../kube/client/access.ts';
import type { Cluster, JsonPatchOperation } from '../../kube/client/cluster.ts';
import {
  HEARTBEAT_MANAGER,
  HEARTBEAT_MS,
  type Holder,
  holderSchema,
  isPlainlyDead,
  LOCK_MS,
  runsHere,
  thisProcess,
} from '../../engine/journal/holder.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { type Marks, OUR_PREFIX } from '../../kube/objects/metadata.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { Failure } from '../../lib/errors.ts';
import { parseJson } from '../../lib/json.ts';
import { anchorName, REHEARSAL, type Scope } from './marks.ts';

const HOLDER = `${OUR_PREFIX}holder`;
const HEARTBEAT = `${OUR_PREFIX}heartbeat`;
/** Slower than a journal's, since many controllers watch namespaces. */
const BEAT_MS = 2 * HEARTBEAT_MS;

function pathOf(annotation: string): string {
  return `/metadata/annotations/${annotation.replace('/', '~1')}`;
}

export function anchorManifest({ id, namespace }: Scope, labels: Marks['labels']): KubeObject {
  const name = anchorName(id);
  return namespace === name
    ? { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } }
    : { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace, labels } };
}

export function scopeOf({ metadata: { name, namespace = name, labels } }: KubeObject): Scope {
  return { id: labels?.[REHEARSAL] ?? '', namespace };
}

export function holderOf({ metadata }: KubeObject): Holder | undefined {
  return holderSchema.safeParse(parseJson(metadata.annotations?.[HOLDER])).data;
}

function isAnchor(object: KubeObject): boolean {
  const { id } = scopeOf(object);
  const { name, deletionTimestamp } = object.metadata;
  return /^[0-9a-f]{8}$/.test(id) && name === anchorName(id) && !!holderOf(object) && !deletionTimestamp;
}

/** The anchors of all rehearsals that the user may see, live or not. */
export async function findAnchors(cluster: Cluster): Promise<KubeObject[]> {
  const list = (kind: 'Namespace' | 'ConfigMap', namespace?: string): Promise<KubeObject[] | undefined> =>
    ignoreStatus([403], cluster.list(kind, { namespace, labelSelector: REHEARSAL, metadataOnly: true }));
  const namespaces = await list('Namespace');
  const records = (await list('ConfigMap')) ?? (await list('ConfigMap', cluster.namespace));
  return [...(namespaces ?? []), ...(records ?? [])].filter(isAnchor);
}

/** A process of this machine that is only suspended is not dead, however old its heartbeat. */
export function seemsDead(anchor: KubeObject): boolean {
  const holder = holderOf(anchor);
  return !!holder && !runsHere(holder) && isPlainlyDead(holder, anchor.metadata.annotations?.[HEARTBEAT]);
}

/** An anchor that this process holds. */
export class Anchor {
  readonly scope: Scope;
  /** Aborted if another run has taken this one for dead, or someone has deleted the anchor. */
  readonly lost = new AbortController();
  /** The deleted volumes whose provisioner keeps their folder. Nothing in the cluster can remove those. */
  readonly keptFolders = new Set<string>();
  private readonly heartbeat = setInterval(() => void this.beat(), BEAT_MS).unref();

  private constructor(
    private readonly cluster: Cluster,
    readonly object: KubeObject,
  ) {
    this.scope = scopeOf(object);
  }

  static async create(cluster: Cluster, manifest: KubeObject): Promise<Anchor> {
    const holder = JSON.stringify(thisProcess(await whoAmI(cluster)));
    const annotations = { [HOLDER]: holder, [HEARTBEAT]: new Date().toISOString() };
    const object = { ...manifest, metadata: { ...manifest.metadata, annotations } };
    // A request whose answer was lost conflicts with itself when it is sent again.
    const live = (await ignoreStatus([409], cluster.create(object))) ?? (await cluster.get(refOf(object)));
    if (live?.metadata.annotations?.[HOLDER] === holder) return new Anchor(cluster, live);
    throw new Failure(`${kindName(object)} exists already.`, ['Run the command again, for another name.']);
  }

  /** Resolves to undefined if the rehearsal is alive after all, or another run is removing it. */
  static async takeOver(cluster: Cluster, asRead: KubeObject): Promise<Anchor | undefined> {
    const old = holderOf(asRead);
    // An old heartbeat may only be another machine's wrong clock, so give it the time to send one more.
    if (old && !isPlainlyDead(old, undefined)) await pause(LOCK_MS);
    const { uid, annotations = {} } = asRead.metadata;
    const patch: JsonPatchOperation[] = [
      { op: 'test', path: '/metadata/uid', value: uid },
      ...[HOLDER, HEARTBEAT].map((key) => ({
        op: 'test' as const,
        path: pathOf(key),
        value: annotations[key],
      })),
      { op: 'add', path: pathOf(HOLDER), value: JSON.stringify(thisProcess(await whoAmI(cluster))) },
      { op: 'add', path: pathOf(HEARTBEAT), value: new Date().toISOString() },
    ];
    const taken = await ignoreStatus([404, 422], cluster.patch(refOf(asRead), patch));
    return taken && new Anchor(cluster, taken);
  }

  release(): void {
    clearInterval(this.heartbeat);
  }

  /** A heartbeat that does not arrive is made up for by the next. */
  private async beat(): Promise<void> {
    const patch: JsonPatchOperation[] = [
      { op: 'test', path: pathOf(HOLDER), value: this.object.metadata.annotations?.[HOLDER] },
      { op: 'add', path: pathOf(HEARTBEAT), value: new Date().toISOString() },
    ];
    try {
      await this.cluster.patch(refOf(this.object), patch, { fieldManager: HEARTBEAT_MANAGER });
    } catch (error) {
      if (hasStatus(error, 404, 422))
        this.lost.abort(
          new Failure(`${kindName(this.object)} has been deleted, or taken over by another run.`),
        );
    }
  }
}
