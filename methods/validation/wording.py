"""Counts in sentences."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """For example "1 person", or "1,200 features"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
