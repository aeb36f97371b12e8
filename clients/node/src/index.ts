export { Client, type ClientOptions, type Work } from "./client.js";
export { BusyError, LostError, RedleaderError, UnavailableError } from "./errors.js";
export type { Held } from "./hold.js";
export type { WaitOptions } from "./wait.js";
