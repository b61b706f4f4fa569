/** A step is known by its place in `stepsOf`; the journal's opening and closing come before and after them all. */
export type StepKey = number | 'open' | 'close';

export type RunEvent =
  | { type: 'began' | 'ended'; step: StepKey }
  | { type: 'doing'; step: StepKey; text: string; transient?: boolean }
  | { type: 'notice'; text: string; fix?: string[] };
