"""Fitted trees."""
