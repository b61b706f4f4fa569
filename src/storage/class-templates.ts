// A class can make the name of a volume's folder, or of its Secret, from the claim. For a new volume that is our
// temporary claim.
import type { Marks } from '../kube/objects/metadata.ts';
import type { Claim, StorageClass, Volume } from '../kube/objects/types.ts';

export interface NamedMark {
  field: keyof Marks;
  key: string;
}

const FOLDER_PARAMETER = /^(pathPattern|subDir)$/i;
const SECRET_PARAMETER = /secret-?name$/i;
/** `${.PVC.name}`, `${pvc.metadata.name}`, `{{ .PVName }}` and the like. */
const UNIQUE_NAME = /pvc?\.?(metadata\.)?name\b/i;
const CLAIM_NAME = '${pvc.name}';
const MAX_LABEL = 63;

function parametersLike(name: RegExp, storageClass: StorageClass | undefined): [string, string][] {
  return Object.entries(storageClass?.parameters ?? {}).filter(([key]) => name.test(key));
}

function marksIn(parameters: [string, string][]): NamedMark[] {
  return parameters
    .flatMap(([, pattern]) => [...pattern.matchAll(/pvc\.(labels|annotations)\W+([\w./-]+)/gi)])
    .map(([, field = '', key = '']) => ({ field: /^l/i.test(field) ? 'labels' : 'annotations', key }));
}

/** The labels and annotations from which the class makes a folder's name. */
export function folderMarks(storageClass: StorageClass | undefined): NamedMark[] {
  return marksIn(parametersLike(FOLDER_PARAMETER, storageClass));
}

/** The annotations from which the class makes a Secret's name. A claim without them gets no volume. */
export function secretMarks(storageClass: StorageClass | undefined): NamedMark[] {
  return marksIn(parametersLike(SECRET_PARAMETER, storageClass));
}

/** The mark that must differ for a claim to get a folder of its own. Undefined if the folder has a unique name anyway. */
export function distinguishingMark(storageClass: StorageClass | undefined): NamedMark | undefined {
  const patterns = parametersLike(FOLDER_PARAMETER, storageClass);
  return patterns.some(([, pattern]) => UNIQUE_NAME.test(pattern)) ? undefined : marksIn(patterns).at(-1);
}

/** Whether the class gives all claims of a namespace one folder. `namespace` if that is at least the namespace's own. */
export function sharedFolderOf(storageClass: StorageClass | undefined): 'class' | 'namespace' | undefined {
  const patterns = parametersLike(FOLDER_PARAMETER, storageClass).map(([, pattern]) => pattern);
  const isOwn = patterns.some((pattern) => UNIQUE_NAME.test(pattern)) || distinguishingMark(storageClass);
  if (isOwn || !patterns.some(Boolean)) return undefined;
  return patterns.some((pattern) => /pvc\.(metadata\.)?namespace\b/i.test(pattern)) ? 'namespace' : 'class';
}

/**
 * The labels and annotations that the class reads, for the temporary claim `name` that stands in for `claim`. With the
 * claim's own value, the new volume could get the old one's folder. With none, it would get the folder above all others.
 */
export function temporaryMarks(
  claim: Claim | undefined,
  storageClass: StorageClass | undefined,
  name: string,
): Marks {
  const marks: Marks = {};
  const valueOf = ({ field, key }: NamedMark): string | undefined => claim?.metadata[field]?.[key];
  const set = ({ field, key }: NamedMark, value: string | undefined): void => {
    if (value !== undefined) marks[field] = { ...marks[field], [key]: value };
  };
  for (const mark of [...folderMarks(storageClass), ...secretMarks(storageClass)]) set(mark, valueOf(mark));
  const own = distinguishingMark(storageClass);
  if (!own) return marks;
  const ending = /-[a-z]+-[0-9a-f]+$/.exec(name)?.[0] ?? `-${name}`;
  const stem = valueOf(own)?.replace(/\/+$/, '') || name.slice(0, -ending.length);
  set(own, (own.field === 'labels' ? stem.slice(0, MAX_LABEL - ending.length) : stem) + ending);
  return marks;
}

export interface SecretOfClaim {
  /** Undefined if it depends on the volume's name. */
  namespace?: string;
  nameFor(claim: string): string;
}

/** The Secrets that the class names after the claim. One may be listed several times. */
export function secretsNamedAfterClaim(
  storageClass: StorageClass | undefined,
  namespace: string,
): SecretOfClaim[] {
  const fill = (pattern = ''): string => pattern.replaceAll('${pvc.namespace}', namespace);
  return parametersLike(SECRET_PARAMETER, storageClass)
    .filter(([, pattern]) => pattern.includes(CLAIM_NAME))
    .map(([key, pattern]) => {
      const place = fill(storageClass?.parameters?.[`${key}space`]);
      return {
        namespace: place.includes('${') ? undefined : place || namespace,
        nameFor: (claim) => fill(pattern).replaceAll(CLAIM_NAME, claim),
      };
    });
}

/**
 * If the user must create a Secret with the name of a temporary claim first, that name has to stay the same until then,
 * unless that would give a second attempt the folder that the first has filled.
 */
export function needsSteadyName(storageClass: StorageClass | undefined): boolean {
  const namesFolders = parametersLike(FOLDER_PARAMETER, storageClass).length > 0;
  return secretsNamedAfterClaim(storageClass, '').length > 0 && !namesFolders;
}

/** What makes the name of a temporary claim differ between two operations on one volume. */
export function versionOf(
  volume: Volume | undefined,
  storageClass: StorageClass | undefined,
): string | undefined {
  return needsSteadyName(storageClass) ? volume?.metadata.uid : volume?.metadata.resourceVersion;
}
