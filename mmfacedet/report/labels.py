"""Shortens names for the legends and titles of figures."""


def truncate_label(text: str, length: int = 40) -> str:
    """Drop the middle, since names of runs differ at either end."""
    text, half = ' '.join(text.split()), length // 2
    return text if len(text) <= length else f'{text[:half]}…{text[1 - half :]}'
