import { uptime } from "node:os";

/** How far `now` may be behind. */
export const CLOCK_STEP_MS = 10;

/** In ms. Unlike `performance.now`, this clock runs on while the machine is suspended. */
export function now(): number {
  return uptime() * 1000;
}
