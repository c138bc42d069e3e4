"""The napari plug-in. It only shows and asks: the work is in `lumecho.workflows`."""
