"""Comparisons of networks: one runner, and a TOML protocol for each paper. Needs the ``train`` extra."""
