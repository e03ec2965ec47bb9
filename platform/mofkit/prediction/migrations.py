"""Bundles of older formats, as today's. Their predictions and intervals stay as they were."""

from typing import Any

# Formats 1 to 3 recorded no revisions. By format 3, only these views were past their first.
_FORMAT_3_REVISIONS = {"blocks": 2, "fingerprint": 3}


def migrated(content: dict[str, Any]) -> dict[str, Any]:
    """Of `bundle.json`. Formats 2 and 3 only added fields, whose defaults stand for their absence."""
    if content["format"] >= 4:
        return content
    names = [reading["name"] for reading in content["readings"]]
    calibration = content.get("calibration") or {}
    return content | {
        "format": 4,
        "revisions": {name: _FORMAT_3_REVISIONS.get(name, 1) for name in names},
        "domain": {"variance_limit": calibration.get("variance_limit")},
    }
