"""Each job timed beside its peer, in one process on one thread: ``make bench``."""
