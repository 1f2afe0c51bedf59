"""From a table to alarms, events and named faults."""
