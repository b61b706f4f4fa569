export type Path = (string | number)[];

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>(
    (value, key) =>
      typeof value === 'object' && value !== null && Object.hasOwn(value, key)
        ? (value as Record<string | number, unknown>)[key]
        : undefined,
    root,
  );
}

export function textAt(root: unknown, path: Path): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : undefined;
}

export function listAt(root: unknown, path: Path): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** Sets a value in place, making the objects on the way to it. Null or undefined removes it. */
export function setAt(root: object, [key, ...rest]: Path, value: unknown): void {
  if (key === undefined || key === '__proto__') return;
  const parent = root as Record<string | number, unknown>;
  const removing = value === undefined || value === null;
  if (rest.length === 0) {
    if (removing) delete parent[key];
    else parent[key] = value;
    return;
  }
  const child = valueAt(parent, [key]);
  if (typeof child === 'object' && child !== null) setAt(child, rest, value);
  else if (!removing) setAt((parent[key] = {}), rest, value);
}

/** JSON with sorted keys, so that equal values give equal text. Null and absent are the same. */
export function canonical(value: unknown): string {
  return JSON.stringify(value ?? null, (_, inner: unknown) =>
    isRecord(inner)
      ? Object.fromEntries(
          Object.entries(inner)
            .filter(([, field]) => field !== null)
            .sort(([a], [b]) => (a < b ? -1 : 1)),
        )
      : inner,
  );
}

export function sameJson(a: unknown, b: unknown): boolean {
  return canonical(a) === canonical(b);
}

/** The JSON merge patch (RFC 7386) that turns `before` into `after`. */
export function mergePatch(before: object, after: object): Record<string, unknown> {
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  const entries = [...keys].flatMap((key): [string, unknown][] => {
    const from = valueAt(before, [key]);
    const to = valueAt(after, [key]);
    if (sameJson(from, to)) return [];
    return [[key, isRecord(from) && isRecord(to) ? mergePatch(from, to) : (to ?? null)]];
  });
  return Object.fromEntries(entries);
}

/** The text as JSON, or undefined if it is not. */
export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
