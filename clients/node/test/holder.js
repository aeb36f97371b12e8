// Holds again and again, and notes each token that it is given. It ignores any signal of loss.
//
// `tests/faults/clients.rs` runs it: holder.js node lock|leader FILE

import { appendFileSync } from "node:fs";
import { argv, hrtime } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, LostError } from "redleader";

const [client, [kind, file]] = [new Client(), argv.slice(3)];
const hold = (work) => (kind === "lock" ? client.lock("stock", work) : client.leader(work));

for (;;) {
  // Some holds need no renewal, and some outlast the lease.
  for (const length of [1, 10, 60]) {
    await hold(async (held) => {
      for (let step = 0; step < length; step++) {
        appendFileSync(file, `${hrtime.bigint()} ${held.token} ${hrtime.bigint()}\n`);
        await sleep(10);
      }
    }).catch((error) => {
      if (!(error instanceof LostError)) throw error;
    });
  }
}
