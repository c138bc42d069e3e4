"""Typed data, geometry and errors."""
