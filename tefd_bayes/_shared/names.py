"""The two names that are not faults."""

NORMAL = "normal"
UNKNOWN = "unknown"
