"""Failures that a user can act on. Front doors show their message and no traceback."""


class KnockonError(Exception):
    """A failure whose message says what is wrong and what to do about it."""


class InputError(KnockonError):
    """The data or the options that the user gave cannot be used."""


class NotFound(InputError):
    """A portfolio, model, entity or job that the user named does not exist."""


class NotConverged(KnockonError):
    """An iteration hit its cap, so its last value is not an answer."""


class Unavailable(KnockonError):
    """Neo4j, the broker, a worker or a device cannot be reached or started."""


class Transient(Unavailable):
    """A connection broke, or another write came between. A second try may well succeed."""


class Stopped(KnockonError):
    """A job was cancelled, or given to another worker, while it ran."""


class Conflict(InputError):
    """What was asked for is at odds with something that happened first."""


class Forbidden(InputError):
    """Whoever asked lacks the right to this, or may not do it alone."""
