"""Reads a URL or a form body into credentials, path and parameters."""

import re

from spanmask.formats.document import Member
from spanmask.nesting.codecs import URL_FORM, URL_PATH
from spanmask.nesting.positions import stretch

_CHARACTER = r"""[^\s"'<>`\\\x80]"""
_RUN = rf"(?:{_CHARACTER}|\b'\b)*"
_SCHEME = r"[a-z][a-z0-9+]{0,19}://"
_QUERY_OR_ESCAPE = r"[?&][\w.\[\]-]+=|%[0-9a-fA-F]{2}"
URL = rf"(?:\b{_SCHEME}|{_RUN}(?:{_QUERY_OR_ESCAPE})){_RUN}"
URL_SIGN = f"://|{_QUERY_OR_ESCAPE}"

# A password may hold any character, so only a port number shows that a later @ belongs to the path.
_HEAD = re.compile(rf"{_SCHEME}(?:([^/?#:@]*+):(?!\d*+(?:[/?#]|$))([^?]*)@|([^/?#:@]++)@)?")
_LEAD = re.compile(rf"[^?&%]{{0,200}}?(?=\b{_SCHEME})")
_FORM_BODY = re.compile(r"[\w.\[\]%-]++=")
_PATH = re.compile(r"[^?#&]*+")
_PARAMETER = re.compile(r"(?:(?P<key>[^?#&=]++)=)?([^#&]*+)")
# Its own + has not been escaped, so it is no space.
_is_unescaped = re.compile(r"\+\d|.*@").match


def url_within(text: str, start: int, end: int) -> tuple[int, int]:
    """A match of `URL` without the prose that clings to it."""
    if lead := _LEAD.match(text, start, end):
        start = lead.end()
    return start, start + max(1, len(text[start:end].rstrip(".,;:!?)]}")))


def read_url(text: str, start: int, end: int) -> list[Member]:
    members: list[Member] = []
    if head := _HEAD.match(text, start, end):
        for group, part in enumerate(("username", "password", "token"), 1):
            if head[group]:
                members.append(stretch(text, *head.span(group), URL_PATH, part))
        start = head.end()
    if (head or not _FORM_BODY.match(text, start, end)) and (path := _PATH.match(text, start, end)):
        members.append(stretch(text, *path.span(), URL_PATH))
        start = path.end() + 1
    for parameter in _PARAMETER.finditer(text, min(start, end), end):
        if parameter[0]:
            key, value, position = stretch(
                text, *parameter.span(2), URL_PATH if _is_unescaped(parameter[2]) else URL_FORM
            )
            if parameter[1]:
                key, position.match = URL_FORM.decode(parameter[1]), parameter
            members.append((key, value, position))
    return members
