"""From channel data to images."""
