import { zoneOf } from '../../../kube/objects/scheduling.ts';
import type { Node } from '../../../kube/objects/types.ts';
import { NONE } from '../../../cli/views/text.ts';
import { choose, pick, type Choice } from './choose.ts';

export interface Places {
  zones: Map<string, Node[]>;
  nodes: Node[];
}

function askZone(zones: Places['zones']): Promise<string> {
  return pick('To which zone?', {
    header: ['ZONE', 'READY NODES'],
    rows: [...zones].map(([name, { length }]) => ({ value: name, cells: [name, String(length)] })),
  });
}

function askNode(nodes: Node[]): Promise<string> {
  return pick('To which node?', {
    header: ['NODE', 'ZONE'],
    rows: nodes.map((node) => ({
      value: node.metadata.name,
      cells: [node.metadata.name, zoneOf(node) ?? NONE],
    })),
  });
}

/** Undefined if only the class is to change. */
export async function askPlace({
  zones,
  nodes,
}: Places): Promise<{ zone: string } | { node: string } | undefined> {
  if (nodes.length === 0) return undefined;
  const zone: Choice<'zone'> = { value: 'zone', cells: ['Another zone'] };
  const answer = await choose<'class' | 'zone' | 'node'>('Move it where?', [
    { value: 'class', cells: ['Another class'] },
    ...(zones.size > 0 ? [zone] : []),
    { value: 'node', cells: ['Another node'] },
  ]);
  if (answer === 'class') return undefined;
  return answer === 'zone' ? { zone: await askZone(zones) } : { node: await askNode(nodes) };
}
