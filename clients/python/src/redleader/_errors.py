class RedleaderError(Exception):
    """The base of this package's errors. By itself: the sidecar refused the request."""


class BusyError(RedleaderError):
    """Someone else still held the lock, or led, when the wait ended."""


class UnavailableError(RedleaderError):
    """The sidecar did not answer, or could not get an answer from Redis."""


class LostError(RedleaderError):
    """The lock or the leadership has ended, so someone else may have it."""
