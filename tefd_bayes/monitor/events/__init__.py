"""From evidence to events: when each opens and ends, when it began, and in which sensors."""
