// An app with two workers, which add to the number in a file. Start any number of such apps.
//
//     node counter.js FILE ROUNDS

import { log } from "node:console";
import { readFile, writeFile } from "node:fs/promises";
import { argv } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "redleader";

const client = new Client();
const [counter, rounds] = argv.slice(2);

async function work(worker) {
  for (let round = 0; round < Number(rounds); round++) {
    await client.lock("counter", async (held) => {
      const count = Number(await readFile(counter, "utf8")) + 1;
      await sleep(10); // Without the lock, another worker would now read the same number.
      const { token } = held; // It throws if the lock was lost.
      await writeFile(counter, String(count));
      log(`${count} by Node worker ${worker}, with token ${token}`);
    });
  }
}

await Promise.all([work(1), work(2)]);
