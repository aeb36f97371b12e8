// A node-cron 4 job that runs on one replica in each tick. Start any number of replicas.

import { log } from "node:console";

import cron from "node-cron";
import { Client } from "redleader";

const client = new Client();

cron.schedule(
  "* * * * * *",
  // `date` is the scheduled time, which is the same on every replica.
  async ({ date }) => {
    if (await client.once("report", date)) log(`sending the report of ${date.toISOString()}`);
  },
  { timezone: "Europe/Berlin" },
);
