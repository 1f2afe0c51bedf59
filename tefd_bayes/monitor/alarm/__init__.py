"""From residuals to evidence: running statistics, and the limits that normal rows support."""
