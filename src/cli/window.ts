import { UsageError } from '../lib/errors.ts';
import { parseDuration } from '../lib/duration.ts';

const DAY_MS = 86_400_000;
/** A run that is started again after its window has ended must not take the time for tomorrow's. */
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

/** `Date.parse` takes the 30th of February for a day in March. */
function dateAndTime(text: string): number {
  const [, date = ''] = DATE_AND_TIME.exec(text) ?? [];
  return new Date(date).toJSON()?.startsWith(date) ? Date.parse(text) : NaN;
}

/** The moment that `--until` names. A time without a zone is local. */
export function parseUntil(typed: string, now = Date.now()): number {
  const text = typed.trim();
  // A bare number could be an hour as well as seconds.
  const fromNow = /^\d+$/.test(text) ? NaN : now + parseDuration(text);
  const moment = [timeOfDay(text, now), dateAndTime(text), fromNow].find((one) => new Date(one).toJSON());
  if (moment !== undefined) return moment;
  throw new UsageError(`--until ${JSON.stringify(typed)} is not a time.`, [
    'Write it like 05:30, 2027-03-14T05:30:00+01:00, or 3h from now.',
  ]);
}
