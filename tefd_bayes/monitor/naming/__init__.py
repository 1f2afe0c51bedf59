"""From events to names: signatures, examples, the classifiers, and "unknown"."""
