import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type Alias,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from 'yaml';
import { isRecord, type Path } from '../lib/json.ts';
import { LIMITS } from './limits.ts';
import { Malformed, unrendered } from './malformed.ts';
import { plainValue } from './scalars.ts';
import { tooDeep } from './syntax.ts';

const CORE_TAG = 'tag:yaml.org,2002:';

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}

export function childrenOf(node: ParsedNode | null): ParsedNode[] {
  if (isMap(node)) return node.items.flatMap(({ key, value }) => (value ? [key, value] : [key]));
  return isSeq(node) ? node.items : [];
}

function scalarValue({ source, tag, type, range }: Scalar.Parsed): unknown {
  if (tag === `${CORE_TAG}binary`) return Buffer.from(source, 'base64').toString();
  const typed = tag
    ? ['int', 'float', 'bool', 'null'].some((name) => tag === CORE_TAG + name)
    : type === 'PLAIN';
  const value = typed ? plainValue(source) : source;
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new Malformed(range[0], `${source} is not a number that Kubernetes can hold.`, [
      'Put it in quotes.',
    ]);
  }
  return value;
}

/** Evaluates the nodes of one document as kubectl does. Aliases are expanded to copies, so no object is shared. */
export class Values {
  private readonly targets = new Map<Alias, ParsedNode>();
  private allowance: number;

  constructor(root: ParsedNode | null, characters: number) {
    this.allowance = characters * LIMITS.aliasedPerCharacter;
    if (root) this.link(root, new Map());
  }

  targetOf(alias: Alias.Parsed): ParsedNode {
    const target = this.targets.get(alias);
    if (target) return target;
    // The message does not quote the alias, because it may really be a password that starts with a star.
    throw new Malformed(
      alias.range[0],
      'A value that starts with * is an alias, and this one has no anchor before it.',
      ['Define the anchor earlier in the same document. If the value is meant as text, put it in quotes.'],
    );
  }

  of(node: ParsedNode | null, depth = 0, via?: Alias.Parsed): unknown {
    if (!node) return null;
    if (via && --this.allowance < 0) {
      const limit = `${LIMITS.aliasedPerCharacter} values for each character of the document`;
      throw new Malformed(via.range[0], `Aliases expand to more than ${limit}, which is the limit.`);
    }
    if (isAlias(node)) return this.of(this.targetOf(node), depth, via ?? node);
    if (isScalar(node)) {
      // Long text takes memory in every copy, so each 16 characters count as one more value.
      if (via) this.allowance -= node.source.length >> 4;
      return scalarValue(node);
    }
    if (depth >= LIMITS.depth) throw tooDeep((via ?? node).range[0]);
    if (isSeq(node)) return node.items.map((item) => this.of(item, depth + 1, via));
    return Object.fromEntries(node.items.flatMap((pair) => this.entriesOf(pair, depth + 1, via)));
  }

  keyOf(node: ParsedNode): string {
    if (isMap(node) && node.flow) throw unrendered(node.range[0]);
    const key = this.of(node);
    if (typeof key === 'string' || typeof key === 'number' || typeof key === 'boolean') return String(key);
    throw new Malformed(node.range[0], 'A key must be text.');
  }

  /** As in kubectl, the last of two equal keys wins, and a merge overrides the keys above it. */
  private entriesOf(
    { key, value }: YAMLMap.Parsed['items'][number],
    depth: number,
    via?: Alias.Parsed,
  ): [string, unknown][] {
    if (!isMergeKey(key)) return [[this.keyOf(key), this.of(value, depth, via)]];
    const merged = [this.of(value, depth, via)].flat();
    if (!merged.every(isRecord))
      throw new Malformed(key.range[0], 'The value of << must be a mapping, or a list of mappings.');
    return merged.reverse().flatMap((map) => Object.entries(map));
  }

  private link(node: ParsedNode, anchors: Map<string, ParsedNode>): void {
    const target = isAlias(node) && anchors.get(node.source);
    if (target) this.targets.set(node, target);
    if (node.anchor) anchors.set(node.anchor, node);
    for (const child of childrenOf(node)) this.link(child, anchors);
  }
}

/** The offset of a path in the text, or of its deepest ancestor that exists. */
export function offsetOf(node: ParsedNode | null, [step, ...rest]: Path, fallback = 0): number {
  if (isSeq(node) && typeof step === 'number') {
    const item = node.items[step] ?? null;
    return offsetOf(item, rest, item?.range[0] ?? fallback);
  }
  const pair = isMap(node) && node.items.findLast(({ key }) => isScalar(key) && key.source === step);
  return pair ? offsetOf(pair.value, rest, pair.key.range[0]) : fallback;
}
