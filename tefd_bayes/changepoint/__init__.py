"""The changepoint package."""
