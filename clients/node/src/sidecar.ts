import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

import { now } from "./clock.js";
import { BusyError, RedleaderError, UnavailableError } from "./errors.js";

export interface Answer {
  /** 0 if none came. */
  status: number;
  /** `remaining_ms` counts from then. */
  sent: number;
  body: {
    error?: string;
    id?: string;
    token?: number | null;
    remaining_ms?: number;
    election?: string;
    leader?: string | null;
    slot?: number | null;
  };
}

/** Sends requests to one sidecar. Not by `fetch`, which may use a proxy and ends a long wait. */
export class Sidecar {
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 8 });
  readonly #host: string;
  readonly #port: number;

  /** Takes what `--api` takes, or a URL. */
  constructor(address: string) {
    const parts = /^(?:http:\/\/)?(localhost|[\d.]{7,}|\[[\da-f:]+\])?:?(\d{1,5})?\/?$/i.exec(
      address.trim(),
    );
    this.#host = (parts?.[1] ?? "localhost")
      .replace("localhost", "127.0.0.1")
      .replace(/[[\]]/g, "");
    this.#port = Number(parts?.[2] ?? 4041);
    if (!parts || this.#port > 65535) {
      throw new TypeError("expected the sidecar's --api, such as 127.0.0.1:4041");
    }
  }

  /** It throws only if `signal` is aborted. That closes the connection, and so leaves any queue. */
  async send(
    method: string,
    path: string,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Answer> {
    const [sent, host, port, agent] = [now(), this.#host, this.#port, this.#agent];
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const timeout = Math.ceil(timeoutMs);
        const sending = request({ host, port, method, path, agent, signal, timeout }, resolve);
        sending.on("timeout", () => sending.destroy(new Error("timed out")));
        sending.on("error", reject).end();
      });
      const content = await text(response);
      const body = (content.startsWith("{") ? JSON.parse(content) : {}) as Answer["body"];
      return { status: response.statusCode ?? 0, sent, body };
    } catch (cause) {
      signal?.throwIfAborted();
      const error = `no sidecar answers at ${host}:${port}: ${(cause as Error).message}`;
      return { status: 0, sent, body: { error } };
    }
  }
}

export function refusal(what: string, { status, body }: Answer): RedleaderError {
  const message = `${what}: ${body.error ?? `status ${status}; is this the sidecar's --api?`}`;
  if (status === 409) return new BusyError(message);
  const mayPass = [0, 410, 429, 503].includes(status);
  return mayPass ? new UnavailableError(message) : new RedleaderError(message);
}
