import { setTimeout as sleep } from "node:timers/promises";

import { CLOCK_STEP_MS, now } from "./clock.js";
import { LostError } from "./errors.js";
import type { Answer } from "./sidecar.js";
import { RETRY_PAUSE_MS } from "./wait.js";

/** A lock or a leadership, which is renewed until the work ends. */
export interface Held {
  /**
   * The fencing token, which is above each earlier holder's. Read it for each write.
   * @throws {LostError} once the hold has ended.
   */
  readonly token: number;
  /** The time for which nobody else can hold it, by the clock now. Once 0, it stays 0. */
  readonly remainingMs: number;
  /** Aborted with a `LostError` when the work must stop. */
  readonly signal: AbortSignal;
  /** A leader's slot, under `--slots`. Otherwise 0. */
  readonly slot: number;
}

export type Renew = (timeoutMs: number, signal: AbortSignal) => Promise<Answer>;

/** `remaining_ms` counts from before the request, so a long wait has used it up. */
export function isFresh({ sent, body }: Answer): boolean {
  return now() - sent < (body.remaining_ms ?? 0) / 2;
}

export class Hold implements Held {
  readonly slot: number;
  readonly #what: string;
  readonly #token: number;
  readonly #lost = new AbortController();
  readonly #ended = new AbortController();
  /** A tenth of the lease is left to the work for stopping. */
  readonly #marginMs: number;
  #deadline: number;

  constructor(what: string, { sent, body }: Answer) {
    const remainingMs = body.remaining_ms ?? 0;
    [this.#what, this.#token, this.slot] = [what, body.token ?? 0, body.slot ?? 0];
    this.#marginMs = remainingMs / 10 + CLOCK_STEP_MS;
    this.#deadline = sent + remainingMs - this.#marginMs;
  }

  get token(): number {
    if (this.remainingMs === 0) throw new LostError(`${this.#what} is no longer held`);
    return this.#token;
  }

  get remainingMs(): number {
    return Math.max(this.#deadline - now(), 0);
  }

  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Renews until it is lost or ended. A long poll needs no pause between two renewals. */
  async keep(renew: Renew, isLongPoll: boolean): Promise<void> {
    const { signal } = this.#ended;
    const usualPause = () => (isLongPoll ? 0 : this.remainingMs / 4);
    try {
      for (let pause = usualPause(); ;) {
        await sleep(Math.min(pause, this.remainingMs), undefined, { signal });
        const leftMs = this.remainingMs;
        if (leftMs === 0) break;
        const { status, sent, body } = await renew(leftMs, signal);
        if (status === 0) {
          // What was promised holds without the sidecar.
          pause = RETRY_PAUSE_MS;
        } else if (status === 200 && body.token === this.#token && this.remainingMs > 0) {
          const promised = sent + (body.remaining_ms ?? 0) - this.#marginMs;
          this.#deadline = Math.max(this.#deadline, promised);
          pause = usualPause();
        } else {
          break;
        }
      }
    } catch {
      // Only `end` interrupts it.
    }
    this.#deadline = 0;
    if (!signal.aborted) this.#lost.abort(this.#loss());
  }

  /** Gives an error if the hold had ended before the work did. */
  end(): LostError | undefined {
    const wasHeld = this.remainingMs > 0;
    this.#deadline = 0;
    this.#ended.abort();
    return wasHeld ? undefined : this.#loss();
  }

  #loss(): LostError {
    return new LostError(`${this.#what} was lost before the work ended`);
  }
}
