import { emitWarning } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { BusyError, type RedleaderError, UnavailableError } from "./errors.js";

const LONGEST_WAIT_MS = 300_000;
export const RETRY_PAUSE_MS = 100;

export interface WaitOptions {
  /** How long to wait before `BusyError` or `UnavailableError`. 0 tries once. Default: for ever. */
  waitMs?: number;
  /** Ends the wait. It does not end a hold. */
  signal?: AbortSignal;
}

/** One caller's wait, through any outage. */
export class Wait {
  readonly #endsAt: number;
  readonly #signal: AbortSignal | undefined;
  #hasWarned = false;

  constructor({ waitMs = Infinity, signal }: WaitOptions) {
    if (typeof waitMs !== "number" || !(waitMs >= 0)) {
      throw new RangeError("waitMs must be a number from 0 up");
    }
    [this.#endsAt, this.#signal] = [performance.now() + waitMs, signal];
  }

  /** How long the next request may wait. */
  get nextMs(): number {
    return Math.ceil(Math.min(Math.max(this.#endsAt - performance.now(), 0), LONGEST_WAIT_MS));
  }

  giveUpIfOver(error: RedleaderError): void {
    if (this.nextMs === 0) throw error;
  }

  /** Throws it, unless waiting may help and there is time. */
  async afterRefusal(error: RedleaderError): Promise<void> {
    if (!(error instanceof BusyError || error instanceof UnavailableError)) throw error;
    this.giveUpIfOver(error);
    if (error instanceof UnavailableError) {
      if (!this.#hasWarned) emitWarning(`still waiting for ${error.message}`, "RedleaderWarning");
      this.#hasWarned = true;
      await sleep(RETRY_PAUSE_MS);
      this.#signal?.throwIfAborted();
    }
  }
}
