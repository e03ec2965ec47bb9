"""From building blocks and a net to a crystal."""

REVISION = 1
"""Built structures are cached, so raise it whenever they change."""
