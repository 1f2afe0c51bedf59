"""What each sensor should read, and how it should move. The equations are in docs/monitor-model.md."""
