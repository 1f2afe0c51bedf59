"""The efs package."""
