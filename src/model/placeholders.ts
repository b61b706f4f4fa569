/**
 * A plan cannot know the name of a volume that is yet to be provisioned, or of a snapshot that each run takes anew.
 * It holds a placeholder instead, in capitals so that no real object can answer to it, and a step fills it in.
 */
export type Names = Record<string, string>;

const PLACEHOLDERS = /(?<![\w-])(?:NEW-VOLUME|SNAPSHOT)-\d+\b/g;

export function placeholder(stem: 'NEW-VOLUME' | 'SNAPSHOT', number: number): string {
  return `${stem}-${number}`;
}

export function isPlaceholder(name: string): boolean {
  return name.match(PLACEHOLDERS)?.[0] === name;
}

function replacing<T>(value: T, nameFor: (placeholder: string) => string): T {
  return JSON.parse(JSON.stringify(value).replace(PLACEHOLDERS, nameFor)) as T;
}

export function filledIn<T>(value: T, names: Names | undefined): T {
  return names && value ? replacing(value, (key) => names[key] ?? key) : value;
}

/** With names that the API server accepts, for a dry run. */
export function withTrialNames<T>(value: T): T {
  return replacing(value, (key) => key.toLowerCase());
}
