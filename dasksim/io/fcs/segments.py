"""The data sets of an FCS file: their keywords, and where their events lie."""

import re
from dataclasses import dataclass
from functools import cache

from dasksim.errors import InputError

_HEADER = re.compile(rb"FCS([23]\.\d) {4}[ \d]{32}")
#: The keywords without which no event can be decoded.
_ESSENTIAL = re.compile(r"\$(PAR|TOT|DATATYPE|BYTEORD|P\d+[BN])")
_CHECKSUM_BYTES = 8
_DAMAGED = "the file is damaged, so export it again"


@dataclass(frozen=True)
class DataSet:
    """One data set. Spans are positions in ``content``, the whole file."""

    title: str
    content: bytes
    version: str
    keywords: dict[str, str]
    text: range
    #: The DATA segment by the HEADER and by the TEXT, where they give it.
    claims: list[range]

    def number(self, keyword: str) -> int:
        """The value of a keyword that must be a whole number."""
        if not (value := self.keywords.get(keyword, "")).isdecimal():
            found = f"is {value!r:.40}, not a whole number" if value else "is missing"
            raise InputError(f"{self.title}: its keyword {keyword} {found}; {_DAMAGED}")
        return int(value)

    def events(self, width: int) -> memoryview:
        """The bytes of all the events, each of which takes ``width``."""
        if "$TOT" in self.keywords:
            count = self.number("$TOT")
        else:  # optional in FCS 2.0
            count = len(self.claims[0]) // width if self.claims else 0
        if not (size := count * width):
            return memoryview(b"")
        fitting = {span.start for span in self.claims if self._holds(span, size, width)}
        if not fitting:
            held = max((len(self.content[s.start : s.stop]) for s in self.claims), default=0)
            raise InputError(
                f"{self.title} declares {count:,} events ($TOT), but its data segment holds "
                f"{held // width:,}; {_DAMAGED}"
            )
        ranked = sorted((self._evidence(start, size), start) for start in fitting)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise InputError(
                f"{self.title}: its header and its $BEGINDATA put the events at bytes "
                f"{min(fitting):,} and {max(fitting):,}, and either could be right; {_DAMAGED}"
            )
        start = ranked[-1][1]
        return memoryview(self.content)[start : start + size]

    def _holds(self, span: range, size: int, width: int) -> bool:
        """Whether a segment is ``size`` bytes, but for padding or an end that is off by one."""
        stop = span.start + size
        if stop > min(span.stop + 1, len(self.content)) or span.start in self.text[:-1]:
            return False
        return span.stop - stop < max(width, 2) or not self.content[stop : span.stop].strip(b"\0 ")

    def _evidence(self, start: int, size: int) -> tuple[bool, int]:
        """What speaks for one of two offsets: its length, and then leaving no gap at an end."""
        exact = any(span.start == start and abs(len(span) - size) <= 1 for span in self.claims)
        left = len(self.content) - start - size
        return exact, (left in (0, _CHECKSUM_BYTES)) + (start == self.text.stop)


def data_sets(title: str, content: bytes) -> list[DataSet]:
    """All of them, whether $NEXTDATA links them or files were simply joined."""
    if not (header := _HEADER.match(content)):
        raise InputError(f"{title} does not begin as a file of FCS 2.0 to 3.2 does")
    found = []
    while header:
        found.append(last := _data_set(title, content, header))
        end = max(last.text.stop, min((span.stop for span in last.claims), default=0))
        header = _HEADER.search(content, max(header.end(), end - 2))
    return found


def _data_set(title: str, content: bytes, header: re.Match[bytes]) -> DataSet:
    base = header.start()

    def span(first: str | bytes, last: str | bytes) -> range:
        if not (first.strip().isdigit() and last.strip().isdigit() and int(first)):
            return range(0)
        return range(base + int(first), base + int(last) + 1)

    offsets = [header[0][start : start + 8] for start in range(10, 42, 8)]
    text = span(*offsets[:2])
    if not (primary := content[text.start : text.stop]):
        raise InputError(f"{title} has no TEXT segment where its header says; {_DAMAGED}")
    keywords = _keywords(title, primary)
    more = span(keywords.get("$BEGINSTEXT", ""), keywords.get("$ENDSTEXT", ""))
    # Some instruments keep an archive of their own there.
    if more and content[more.start : more.start + 1] == primary[:1]:
        keywords = _keywords(title, content[more.start : more.stop]) | keywords
    claims = span(*offsets[2:]), span(keywords.get("$BEGINDATA", ""), keywords.get("$ENDDATA", ""))
    return DataSet(title, content, header[1].decode(), keywords, text, [*filter(None, claims)])


def _keywords(title: str, segment: bytes) -> dict[str, str]:
    """Keywords in upper case, without those that have no value."""
    text = segment.decode(errors="replace")
    keywords: dict[str, str] = {}
    delimiter = text[0]
    for key, escaped in _pair(delimiter).findall(text, 1):
        if value := escaped.replace(2 * delimiter, delimiter).strip(" \0\t\r\n"):
            key = key.strip().upper()
            if keywords.setdefault(key, value) != value and _ESSENTIAL.fullmatch(key):
                raise InputError(f"{title} gives two values for {key}; {_DAMAGED}")
    return keywords


@cache
def _pair(delimiter: str) -> re.Pattern[str]:
    """A keyword and its value.

    In a value, the standard doubles the delimiter. Instruments also write empty values, which
    look the same but follow a keyword, and values that end in a delimiter that is not doubled.
    """
    d = re.escape(delimiter)
    return re.compile(rf"([^{d}]++)(?:{d}|\Z)((?:[^{d}]++|{d}{d}(?!\$))*+)")
