"""Fitting networks and saving them as bundles. Needs the ``train`` extra."""
