import type { KubeObject } from '../kube/objects/types.ts';
import { isRecord, listAt, textAt, valueAt, type Path } from '../lib/json.ts';
import type { HelmOutput } from './helm-output.ts';
import { Malformed, unrendered } from './malformed.ts';
import { validateShape, describeValue } from './shapes.ts';
import { splitDocuments, type Span } from './split.ts';
import { parseSyntax } from './syntax.ts';
import { offsetOf, Values } from './values.ts';

export interface ManifestDocument extends Omit<Span, 'json'> {
  format: 'yaml' | 'json';
  /** Null for an empty document. */
  value: unknown;
  /** The Kubernetes objects in the document: the one that it defines, or the items of a List. */
  objects: KubeObject[];
}

/** What `helm template oci://…` prints above the manifests. */
export function isHelmPreamble(value: unknown): boolean {
  const keys = isRecord(value) ? Object.keys(value) : [];
  return keys.length > 0 && keys.every((key) => key === 'Pulled' || key === 'Digest');
}

function isKustomizeConfig(value: unknown): boolean {
  return textAt(value, ['apiVersion'])?.startsWith('kustomize.config.k8s.io/') ?? false;
}

function objectsAt(value: unknown, path: Path, locate: (path: Path) => number): KubeObject[] {
  if (!isRecord(value)) {
    if (typeof value === 'string' && value.includes('{{')) throw unrendered(locate(path));
    const next = Array.isArray(value)
      ? ['Separate the objects with ---, or make them the items of a List.']
      : [];
    throw new Malformed(locate(path), `This is ${describeValue(value)}, not a Kubernetes object.`, next);
  }
  const { apiVersion, kind, items } = value;
  if (typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null)) {
    return ((items ?? []) as unknown[]).flatMap((item, index) => {
      // The API server leaves apiVersion and kind out of the items of a typed list.
      if (isRecord(item) && kind !== 'List' && !item.kind && !item.apiVersion) {
        Object.assign(item, { apiVersion, kind: kind.slice(0, -'List'.length) });
      }
      return objectsAt(item, [...path, 'items', index], locate);
    });
  }
  const problem = validateShape(value);
  const name = textAt(value, ['metadata', 'name']);
  if (problem) {
    const subject =
      typeof kind === 'string' ? [kind, name].join(' ').trim() : 'This is not a Kubernetes object';
    throw new Malformed(locate([...path, ...problem.path]), `${subject}: ${problem.message}`, problem.next);
  }
  const object = value as unknown as KubeObject;
  if (name !== undefined) return [object];
  const generateName = textAt(value, ['metadata', 'generateName']) ?? '';
  return [{ ...object, metadata: { ...object.metadata, name: generateName } }];
}

function readDocument(text: string, span: Span, objectsExpected: boolean): ManifestDocument {
  const { separator, start, end, json } = span;
  const source = text.slice(start, end);
  // Skips the parser for blank lines and comments: starting it costs as much as parsing a small object.
  if (!/^ *[^ #\r\n]/m.test(source))
    return { separator, start, end, format: 'yaml', value: null, objects: [] };
  const root = json === undefined ? parseSyntax(source) : null;
  const value = json ?? new Values(root, source.length).of(root);
  const locate = (path: Path): number => {
    const tree = root ?? parseSyntax(source);
    return offsetOf(tree, path, tree?.range[0]);
  };
  const skipped = !objectsExpected || value === null || isHelmPreamble(value) || isKustomizeConfig(value);
  const objects = skipped ? [] : objectsAt(value, [], locate);
  return { separator, start, end, format: json === undefined ? 'yaml' : 'json', value, objects };
}

export function readDocuments(
  text: string,
  objectsExpected = true,
  maxDocuments = Infinity,
): ManifestDocument[] {
  // eslint-disable-next-line no-control-regex
  const control = text.search(/[\x00-\x08\x0b\x0c\x0e-\x1f]/);
  if (control >= 0) {
    throw new Malformed(control, 'There is a control character here, so this is not YAML or JSON.', [
      'Save the file as plain text in UTF-8, without terminal colours.',
    ]);
  }
  const bareReturn = text.search(/\r(?!\n)/);
  if (bareReturn >= 0) {
    throw new Malformed(
      bareReturn,
      'This line ends in CR alone. With such line ends, kubectl misses the --- between documents.',
      ['Save the file with LF or CRLF line ends.'],
    );
  }
  return splitDocuments(text, maxDocuments).map((span) => {
    try {
      return readDocument(text, span, objectsExpected);
    } catch (cause) {
      if (!(cause instanceof Malformed)) throw cause;
      throw new Malformed(Math.min(span.start + cause.offset, span.end - 1), cause.message, cause.next);
    }
  });
}

/** The objects in a value that has not been validated. Only their apiVersion, kind and name are sure to be there. */
export function partialObjectsIn(value: unknown): KubeObject[] {
  const kind = textAt(value, ['kind']);
  if (kind?.endsWith('List') && valueAt(value, ['items']))
    return listAt(value, ['items']).flatMap(partialObjectsIn);
  const isObject = kind && textAt(value, ['apiVersion']) && textAt(value, ['metadata', 'name']);
  return isObject ? [value as KubeObject] : [];
}

export interface ManifestFile {
  /** The path as the user gave it, or `-` for standard input. */
  path: string;
  bytes: Buffer;
  text: string;
  documents: ManifestDocument[];
  /** True for a file of a kustomization. Its objects are not validated, because a patch may supply what they lack. */
  partial?: boolean;
  /** Set if this is the output of Helm's dry run. */
  helm?: HelmOutput;
}
