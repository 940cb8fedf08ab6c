"""Measuring strength: matches, solved positions and game records."""
