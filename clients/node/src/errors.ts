/** The base of this package's errors. By itself: the sidecar refused the request. */
export class RedleaderError extends Error {
  override name = "RedleaderError";
}

/** Someone else still held the lock, or led, when the wait ended. */
export class BusyError extends RedleaderError {
  override name = "BusyError";
}

/** The sidecar did not answer, or could not get an answer from Redis. */
export class UnavailableError extends RedleaderError {
  override name = "UnavailableError";
}

/** The lock or the leadership has ended, so someone else may have it. */
export class LostError extends RedleaderError {
  override name = "LostError";
}
