"""Showing a fitted tree to people."""
