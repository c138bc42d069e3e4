"""Acoustics, transducers, noise and light."""
