"""The gptree package."""
