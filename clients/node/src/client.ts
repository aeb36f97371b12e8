import { randomUUID } from "node:crypto";
import { emitWarning, env } from "node:process";

import { BusyError, RedleaderError, UnavailableError } from "./errors.js";
import { type Held, Hold, isFresh } from "./hold.js";
import { type Answer, refusal, Sidecar } from "./sidecar.js";
import { Wait, type WaitOptions } from "./wait.js";

export interface ClientOptions {
  /** The sidecar's `--api`. Default: `$REDLEADER_API`, or else 127.0.0.1:4041. */
  address?: string;
  /** How long an answer may take beyond its wait. Keep it above three leases. Default: 30 s. */
  timeoutMs?: number;
}

export type Work<T> = (held: Held) => T | Promise<T>;

interface Grant {
  what: string;
  answer: Answer;
  renewal: [method: string, path: string];
  release: [method: string, path: string];
  isLongPoll: boolean;
}

/** Talks to a `redleader sidecar --api` on this machine. */
export class Client {
  readonly #sidecar: Sidecar;
  readonly #timeoutMs: number;

  constructor({ address = env.REDLEADER_API ?? "", timeoutMs = 30_000 }: ClientOptions = {}) {
    [this.#sidecar, this.#timeoutMs] = [new Sidecar(address), timeoutMs];
  }

  /**
   * Runs `work` while it holds a lock, and gives its result. It is not re-entrant.
   *
   * If the lock is lost, `held.signal` is aborted, and this rejects with `LostError` once the work
   * has ended. Renewals run on the event loop, so code that blocks it for a lease loses the lock.
   */
  async lock<T>(name: string, work: Work<T>, options: WaitOptions = {}): Promise<T> {
    const [what, path] = [`lock ${JSON.stringify(name)}`, pathOf("locks", name)];
    const [wait, { signal }] = [new Wait(options), options];
    for (;;) {
      const waitMs = wait.nextMs;
      let answer = await this.#send("POST", `${path}?wait=${waitMs}ms`, waitMs, signal);
      const ours = `${path}/${answer.body.id}`;
      while (answer.status === 200 && !isFresh(answer)) answer = await this.#send("PUT", ours);
      if (answer.status === 200) {
        return this.#hold(
          { what, answer, renewal: ["PUT", ours], release: ["DELETE", ours], isLongPoll: false },
          work,
        );
      }
      await wait.afterRefusal(refusal(what, answer));
    }
  }

  /**
   * As `lock`, for the sidecar's `--election`. The end of the work resigns.
   * All callers of one sidecar lead together.
   */
  async leader<T>(work: Work<T>, options: WaitOptions = {}): Promise<T> {
    const [what, holder, wait] = ["the leadership", `holder=${randomUUID()}`, new Wait(options)];
    for (let seen = ""; ;) {
      const waitMs = seen ? wait.nextMs : 0;
      const path = `/leader?${holder}&token=${seen}&wait=${waitMs}ms`;
      const answer = await this.#send("GET", path, waitMs, options.signal);
      const { election, leader, token } = answer.body;
      seen = "";
      if (answer.status !== 200 && answer.status !== 503) {
        await wait.afterRefusal(refusal(what, answer));
      } else if (election === undefined) {
        throw new RedleaderError("the sidecar has no --election");
      } else if (answer.status === 503) {
        seen = String(token ?? 0);
        wait.giveUpIfOver(
          leader ? new BusyError(`${leader} leads`) : new UnavailableError("nobody leads"),
        );
      } else if (isFresh(answer)) {
        const [poll, resign] = [`/leader?${holder}&token=${token}&wait=5m`, `/resign?${holder}`];
        return this.#hold(
          { what, answer, renewal: ["GET", poll], release: ["POST", resign], isLongPoll: true },
          work,
        );
      }
    }
  }

  /**
   * True for one caller of all that name this job and this scheduled time.
   * @throws {UnavailableError} if nobody can know whether the tick has run.
   */
  async once(name: string, at: Date): Promise<boolean> {
    const [time, earlyMs] = [at.toISOString(), Math.max(at.getTime() - Date.now(), 0)];
    const path = `${pathOf("ticks", name)}?at=${encodeURIComponent(time)}`;
    const answer = await this.#send("POST", path, Math.min(earlyMs, 60_000));
    if (answer.status === 200 || answer.status === 409) return answer.status === 200;
    throw refusal(`tick ${time} of ${JSON.stringify(name)}`, answer);
  }

  async #hold<T>({ what, answer, renewal, release, isLongPoll }: Grant, work: Work<T>): Promise<T> {
    const hold = new Hold(what, answer);
    void hold.keep((ms, signal) => this.#sidecar.send(...renewal, ms, signal), isLongPoll);
    const [outcome] = await Promise.allSettled([(async () => work(hold))()]);
    const lost = hold.end();
    const released = await this.#send(...release);
    if (released.status === 0 && !lost) {
      emitWarning(`${what} is left to lapse: ${released.body.error}`, "RedleaderWarning");
    }
    if (outcome.status === "rejected") {
      // What `held.signal` has interrupted fails with an error of its own.
      const wasAborted = outcome.reason instanceof Error && outcome.reason.name === "AbortError";
      throw lost && wasAborted ? lost : outcome.reason;
    }
    if (lost) throw lost;
    return outcome.value;
  }

  #send(method: string, path: string, waitMs = 0, signal?: AbortSignal): Promise<Answer> {
    return this.#sidecar.send(method, path, waitMs + this.#timeoutMs, signal);
  }
}

function pathOf(route: string, name: string): string {
  if (typeof name !== "string" || !name) throw new TypeError("the name is empty, or is no string");
  return `/${route}/${encodeURIComponent(name)}`;
}
