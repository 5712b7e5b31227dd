"""Measuring each of dubtape's own commands."""
