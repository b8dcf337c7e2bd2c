"""Durations as the sidecar's settings spell them."""

import re

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
PART = r"([\d.]+)(ms|s|m|h)"


def is_duration(text: str) -> bool:
    return re.fullmatch(f"({PART})+", text) is not None


def to_seconds(duration: str) -> float:
    if not is_duration(duration):
        raise ValueError(f"{duration!r} is not a duration")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(PART, duration))
