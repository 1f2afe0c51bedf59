"""What ``tefd watch`` is made of: following a source, watching each asset, and announcing."""
