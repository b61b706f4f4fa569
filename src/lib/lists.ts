/** Groups items by key. An item with several keys is in several groups. */
export function groupBy<T, Key = string>(
  items: Iterable<T>,
  keysOf: (item: T) => Key[],
): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) {
    for (const key of keysOf(item)) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}

/** The first item of each key. */
export function distinctBy<T>(items: T[], keyOf: (item: T) => string): T[] {
  const seen = new Set<string>();
  return items.filter((item) => {
    const key = keyOf(item);
    if (seen.has(key)) return false;
    seen.add(key);
    return true;
  });
}

export function sum(amounts: number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

/** The items that meet the wishes, of which the first counts most. A wish that no item left can meet is passed over. */
export function preferring<T>(items: T[], wishes: ((item: T) => boolean)[]): T[] {
  return wishes.reduce((left, wish) => {
    const meeting = left.filter(wish);
    return meeting.length > 0 ? meeting : left;
  }, items);
}
