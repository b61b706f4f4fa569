/** Parses an option, unless it was left out. */
export function given<From, To>(value: From | undefined, parse: (value: From) => To): To | undefined {
  return value === undefined ? undefined : parse(value);
}
