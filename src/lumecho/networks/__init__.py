"""Networks by name. Needs the ``train`` extra."""

from lumecho.core.errors import require_extra

require_extra("train", "torch")

from lumecho.networks.registry import create, names  # noqa: E402

__all__ = ["create", "names"]
