"""Keeps users' text from steering the terminal."""

import re

# C0 and C1 controls, line separators, direction overrides, and undecodable bytes of file names.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""`text` on one line, with each control character spelt out, as in `\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
