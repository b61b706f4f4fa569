import { type ClusterState, named, all, usersOf, volumeOf } from '../../kube/objects/cluster-state.ts';
import { type Marks, restorableMarks } from '../../kube/objects/metadata.ts';
import type { Claim, Node, PodSpec, Workload } from '../../kube/objects/types.ts';
import {
  classOfClaim,
  defaultMarks,
  capacityOf,
  provisions,
  SELECTED_NODE,
} from '../../kube/objects/volumes.ts';
import { claimNamed, podSpecOf } from '../../kube/objects/workloads.ts';
import { identityOf, type Identity } from '../../planning/copy-pods/copy-identity.ts';
import { type Destination as Nodes, Destinations } from '../../planning/placement/destination.ts';
import { topologyOf, bindsLate } from '../../planning/topology.ts';
import { marksForNewVolume, asTemporary } from '../../storage/manifests/claims.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { type CopyRequest, isFar } from './request.ts';
import { type Reading, nameOfTemporary } from './sources.ts';

const GIB = 2 ** 30;
/** A new claim for local data is this much larger than the data. */
const HEADROOM = 1.25;

/** One claim that is filled. */
export interface Filling {
  name: string;
  /** Absent for a local source. */
  reading?: Reading;
  existing?: Claim;
  className: string;
  /** The manifests of the claim that has the volume during the copy, and of the one that has it afterwards. */
  temporary: Claim;
  final: Claim;
  /** The nodes on which its pods may run, best first; or why there are none. */
  nodes: Node[];
  obstacle?: string;
  /** One pod can mount both the source and the destination. */
  isDirect: boolean;
  like?: PodSpec;
  identity: Identity;
}

type Wanted = Pick<Filling, 'name' | 'reading' | 'existing' | 'className'>;

/** The source's class if the destination has it, and otherwise the default one. */
function classFor(there: ClusterState, reading: Reading | undefined): string {
  const own = reading && classOfClaim(reading.claim);
  if (own && (named(there, 'StorageClass', own) ?? there.unreadable.includes('StorageClass'))) return own;
  return all(there, 'StorageClass').find((one) => defaultMarks(one).length > 0)?.metadata.name ?? '';
}

function specOf(
  { reading, existing, className }: Wanted,
  request: CopyRequest,
  localBytes = 0,
): Claim['spec'] {
  if (existing) {
    const { accessModes, resources, volumeAttributesClassName } = existing.spec;
    return { accessModes, resources, volumeAttributesClassName, storageClassName: className };
  }
  const modes = reading?.claim.spec.accessModes?.filter((mode) => mode !== 'ReadOnlyMany') ?? [];
  const size = reading ? capacityOf(reading.volume) : `${Math.ceil((localBytes * HEADROOM) / GIB) || 1}Gi`;
  return {
    accessModes: request.accessMode ? [request.accessMode] : modes.length > 0 ? modes : ['ReadWriteOnce'],
    storageClassName: className,
    resources: { requests: { storage: request.size ?? size } },
  };
}

/** Under another name a copy gets no labels, or the selectors that are meant for its source would find it too. */
function marksOf(there: ClusterState, { name, reading, existing, className }: Wanted): Marks {
  if (existing) return restorableMarks(existing.metadata);
  return reading?.claim.metadata.name === name
    ? marksForNewVolume(reading.claim, named(there, 'StorageClass', className))
    : {};
}

/** Plans the claims of one namespace, a replica at a time, since one pod must be able to mount all of a replica's. */
export class Fillings {
  private readonly destinations: Destinations;

  constructor(
    private readonly there: ClusterState,
    private readonly request: CopyRequest,
    private readonly inputs: { source: ClusterState; localBytes?: number },
  ) {
    this.destinations = new Destinations(there, {}, (className) => topologyOf(there, className, false));
  }

  of(readings: (Reading | undefined)[]): Filling[] {
    const { there, request } = this;
    const wanted = readings.map((reading): Wanted => {
      const name = request.claim ?? reading?.claim.metadata.name ?? request.target.name;
      const existing = named(there, 'PersistentVolumeClaim', name);
      const className = existing
        ? (classOfClaim(existing) ?? '')
        : (request.className ?? classFor(there, reading));
      return { name, reading, existing, className };
    });
    const [own] = usersOf(
      there,
      wanted.map(({ name }) => claimNamed(name)),
    );
    const nodes = this.nodesFor(wanted, own);
    return wanted.map((one) => this.fillingOf(one, nodes, own));
  }

  /** Where the workload that is to use the copies could run: its own manifest there, or else the source's, or any. */
  private nodesFor(wanted: Wanted[], own: Workload | undefined): Nodes {
    const { there } = this;
    const replica = wanted[0]?.reading?.replica;
    const moving = wanted.map(({ name, reading, className }) => ({
      claim: claimNamed(name),
      volume: reading?.volume ?? { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec: {} },
      className,
    }));
    const staying = wanted.flatMap(({ existing }) => (existing && volumeOf(there, existing)) ?? []);
    const pods = isFar(this.request) ? [] : (replica?.pods ?? []);
    const place = (workload?: Workload): Nodes =>
      this.destinations.of({ moving, staying, pods, workload, ordinal: replica?.ordinal });
    const forWorkload = place(own ?? replica?.workload);
    return forWorkload.obstacle ? place() : forWorkload;
  }

  private fillingOf(
    wanted: Wanted,
    { nodes: fitting, isFixed, obstacle }: Nodes,
    own: Workload | undefined,
  ): Filling {
    const { there, request } = this;
    const { name, reading, existing, className } = wanted;
    const storageClass = named(there, 'StorageClass', className);
    const topology = topologyOf(there, className, false);
    const isMadeAtOnce =
      !existing && storageClass !== undefined && provisions(storageClass) && !bindsLate(storageClass);
    const homes = fitting.filter(
      (node) => !(isFixed || isMadeAtOnce) || topology(node) === topology(fitting[0]!),
    );
    const readers =
      isFar(request) || request.network
        ? []
        : (reading?.nodes.slice(0, reading.followsApplication ? 1 : undefined) ?? []);
    const both = readers.filter((node) => homes.includes(node));
    const nodes = both.length > 0 ? both : homes;
    const selected = isMadeAtOnce && nodes[0] && topology(nodes[0]) !== '' ? nodes[0] : undefined;
    const template = own ? podSpecOf(own) : undefined;
    const isLikeSource = !template && (!isFar(request) || request.asOwner);
    return {
      ...wanted,
      ...this.claimsOf(wanted, selected),
      nodes,
      obstacle,
      isDirect: both.length > 0,
      // A service account and pull secrets belong to their namespace.
      like: isFar(request) ? template : (reading?.like ?? template),
      identity:
        reading && (isLikeSource || both.length > 0)
          ? reading.identity
          : identityOf(there, claimNamed(name), template, undefined, request.asOwner, request.relabel),
    };
  }

  private claimsOf(wanted: Wanted, node: Node | undefined): Pick<Filling, 'temporary' | 'final'> {
    const { there, request, inputs } = this;
    const { name, existing, reading, className } = wanted;
    const { namespace } = there;
    const spec = specOf(wanted, request, inputs.localBytes);
    const marks = marksOf(there, wanted);
    const bound = { ...spec, volumeName: placeholder('NEW-VOLUME', 0) };
    const annotations = {
      ...(!existing && marks.annotations),
      ...(node && { [SELECTED_NODE]: node.metadata.name }),
    };
    const storageClass = existing ? undefined : named(there, 'StorageClass', className);
    const temporary = {
      ...claimNamed(name),
      metadata: { name, namespace, annotations },
      spec: existing ? bound : spec,
    };
    const own = nameOfTemporary(inputs.source, request, { name, stem: 'new', storageClass });
    return {
      temporary: asTemporary(temporary, own, reading?.claim, storageClass),
      final: { ...claimNamed(name), metadata: { name, namespace, ...marks }, spec: bound },
    };
  }
}
