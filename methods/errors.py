"""The one error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input or the set-up is at fault. The message names the cause and, if it can, the fix."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Names for a message: the first few, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    """For example "1 person", or "1,200 features"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
