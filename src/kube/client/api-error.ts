import { Failure } from '../../lib/errors.ts';
import { parseJson, textAt } from '../../lib/json.ts';
import { withoutQuotedValues } from './quoted-values.ts';

/** The API server's answer to a request that it did not carry out. */
export class ApiError extends Failure {
  readonly reason: string | undefined;

  constructor(
    readonly status: number,
    body: string,
    request: string,
    sent?: unknown,
  ) {
    const answer = parseJson(body);
    super(withoutQuotedValues(answer, sent) ?? `The API server answered ${request} with HTTP ${status}.`);
    this.reason = textAt(answer, ['reason']);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** An exceeded ResourceQuota is a plain 403: only the message distinguishes it from other denials. */
export function isOverQuota(error: unknown): boolean {
  return hasStatus(error, 403) && error.message.includes('exceeded quota');
}

/** The request's result, or undefined if the server answered with one of these statuses. */
export async function ignoreStatus<T>(statuses: number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}
