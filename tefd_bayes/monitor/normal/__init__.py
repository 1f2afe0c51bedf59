"""What each sensor should read, and how it should move: see docs/monitor-model.md."""
