// `tests/clients/` runs this against real sidecars. The one at REDLEADER_API has no election, and its
// process is SIDECAR_PID. The two at CANDIDATE_APIS stand in one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { env, kill } from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { BusyError, Client, LostError, UnavailableError } from "redleader";

const client = new Client();
const candidates = env.CANDIDATE_APIS.split(" ").map((address) => new Client({ address }));
const [other, sidecar] = [candidates[0], Number(env.SIDECAR_PID)];
const LEASE_MS = 3000;
const token = (held) => held.token;

test("a lock excludes others until the work ends, and then gives no token", async () => {
  const name = "../ä /?";
  const [held, first] = await client.lock(name, async (held) => {
    await assert.rejects(client.lock(name, assert.fail, { waitMs: 0 }), BusyError);
    await assert.rejects(other.lock(name, assert.fail, { waitMs: 50 }), BusyError);
    return [held, held.token];
  });
  assert.throws(() => held.token, LostError);
  assert.ok((await other.lock(name, token, { waitMs: 0 })) > first && !held.signal.aborted);
});

test("a lock outlasts its lease, and a waiter gets a fresh deadline", async () => {
  const [first, waiter] = await client.lock("long", async (held) => {
    const [waiter, signal] = [other.lock("long", token), AbortSignal.timeout(LEASE_MS + 500)];
    await assert.rejects(other.lock("long", assert.fail, { signal }), { name: "TimeoutError" });
    return [held.token, waiter];
  });
  assert.ok((await waiter) > first);
});

test("an error in the work releases the lock, and goes on", async () => {
  await assert.rejects(
    client.lock("error", () => JSON.parse("{")),
    SyntaxError,
  );
  await other.lock("error", token, { waitMs: 0 });
});

test("the holder hears of a frozen sidecar before the next holds", async () => {
  const work = async (held) => {
    kill(sidecar, "SIGSTOP");
    try {
      await other.lock("frozen", () => assert.throws(() => held.token, LostError));
      await sleep(60_000, undefined, { signal: held.signal });
    } finally {
      kill(sidecar, "SIGCONT");
    }
  };
  await assert.rejects(client.lock("frozen", work), LostError);
});

test("work that blocks the event loop for a lease gets no token, though no timer has run", async () => {
  const work = (held) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LEASE_MS);
    assert.throws(() => held.token, LostError);
  };
  await assert.rejects(client.lock("blocked", work), LostError);
});

test("one sidecar leads until its last worker has stopped", async () => {
  // Each resigns, so both get a turn.
  assert.equal(new Set(await Promise.all(candidates.map((it) => it.leader(token)))).size, 2);
  const [first, second] = candidates;
  await second.leader(token);
  let ours, waiter;
  const work = async (held) => {
    await assert.rejects(second.leader(assert.fail, { waitMs: LEASE_MS + 500 }), /own leads/);
    [ours, waiter] = [held.token, second.leader(token)];
    assert.equal((await Promise.all([first.leader(token), once(held.signal, "abort")]))[0], ours);
  };
  await assert.rejects(first.leader(work), LostError);
  assert.ok((await waiter) > ours);
});

test("one caller gets a tick", async () => {
  const at = new Date(Date.now() + 2000);
  const answers = await Promise.all([client, ...candidates].map((it) => it.once("report", at)));
  assert.deepEqual(answers.sort(), [false, false, true]);
  await assert.rejects(client.once("new", new Date(at - 3_600_000)), UnavailableError);
});

test("each error names its cause", async () => {
  await assert.rejects(client.lock("n".repeat(254), assert.fail), /limit is 253/);
  await assert.rejects(client.leader(assert.fail), /no --election/);
  assert.throws(() => new Client({ address: "redis://:secret@host" }), /such as 127/);
  const refused = new Client({ address: "1" }).lock("a", assert.fail, { waitMs: 200 });
  await assert.rejects(refused, /UnavailableError: .* no sidecar answers at 127.0.0.1:1:/);
});
