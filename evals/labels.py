"""A case's label, in the one form in which labels are compared."""

import unicodedata


def label_text(value: object) -> str | None:
    """None for what can't be a label. `true` and `3` become text, as a table's keys are."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    return str(value).lower() if isinstance(value, int) else None
