"""Measuring record/replay servers side by side."""
