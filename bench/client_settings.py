"""A client's own settings and manifests: reading them, and laying ours over them."""

from typing import Any


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """As the clients layer their settings: tables merge, and lists join."""
    result = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            result[key] = merged(under[key], over[key])
        elif isinstance(under[key], list) and isinstance(over[key], list):
            result[key] = under[key] + over[key]
    return result
