"""Fitted trees and ensembles, and what is computed from them."""
