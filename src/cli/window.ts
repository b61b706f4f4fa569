import { UsageError } from '../lib/errors.ts';
import { parseDuration } from '../lib/duration.ts';

const DAY_MS = 86_400_000;
/** A time of day up to this long ago means the past. So `--until 05:30`, run again at 06:00, does not mean tomorrow. */
const RECENTLY_MS = DAY_MS / 4;
const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)$/;
const DATE_AND_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/i;

function timeOfDay(text: string, now: number): number {
  const [, hours, minutes] = TIME_OF_DAY.exec(text) ?? [];
  const times = [-1, 0, 1].map((days) => {
    const day = new Date(now);
    day.setDate(day.getDate() + days);
    return day.setHours(Number(hours), Number(minutes), 0, 0);
  });
  return times.find((time) => time > now - RECENTLY_MS) ?? NaN;
}

/** Rejects a date such as 30 February, which `Date.parse` would read as a day in March. */
function dateAndTime(text: string): number {
  const [, date = ''] = DATE_AND_TIME.exec(text) ?? [];
  return new Date(date).toJSON()?.startsWith(date) ? Date.parse(text) : NaN;
}

/** The moment that `--until` names. A time without a zone is local. */
export function parseUntil(typed: string, now = Date.now()): number {
  const text = typed.trim();
  // Reject a bare number: `5` could mean 05:00 or five seconds.
  const fromNow = /^\d+$/.test(text) ? NaN : now + parseDuration(text);
  const moment = [timeOfDay(text, now), dateAndTime(text), fromNow].find((one) => new Date(one).toJSON());
  if (moment !== undefined) return moment;
  throw new UsageError(`--until ${JSON.stringify(typed)} is not a time.`, [
    'Write it like 05:30, 2027-03-14T05:30:00+01:00, or 3h from now.',
  ]);
}
