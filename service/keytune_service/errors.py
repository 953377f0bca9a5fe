"""Why the service says no, apart from how HTTP spells it."""

from keytune import KeytuneError


class NotFound(KeytuneError):
    """There is no such thing, or none that this caller may know of."""


class Conflict(KeytuneError):
    """The request is sound, but not while things are as they are."""


class QuotaFull(Conflict):
    """Trying again will not help until something is deleted."""


class Damaged(Conflict):
    """A stored file no longer matches its digest."""


class Busy(KeytuneError):
    """The same request may succeed in a moment."""


class Denied(KeytuneError):
    """A code or a link is wrong, used or too old."""


class AlreadyRunning(Conflict):
    """Another server has claimed the state folder."""
