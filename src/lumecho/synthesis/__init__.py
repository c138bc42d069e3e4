"""Phantoms and training pairs."""
