"""Generated specimens with known masks."""
