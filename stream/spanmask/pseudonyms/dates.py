"""Reads a date in the ways people write one."""

import re
import unicodedata

_MONTH_NAMES = (
    "january jan januar janvier enero ene gennaio janeiro januari stycznia",
    "february feb februar fevrier febrero febbraio fevereiro februari lutego",
    "march mar marz mars marzo marco maart marca",
    "april apr avril abril aprile kwietnia",
    "may mai mayo maggio maio mei maj maja",
    "june jun juni juin junio giugno junho czerwca",
    "july jul juli juillet julio luglio julho lipca",
    "august aug aout agosto augustus augusti sierpnia",
    "september sep sept septembre septiembre settembre setembro wrzesnia",
    "october oct oktober okt octobre octubre ottobre outubro pazdziernika",
    "november nov novembre noviembre novembro listopada",
    "december dec dezember dez decembre diciembre dicembre dezembro grudnia",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
ENGLISH_MONTHS = [names.split()[0] for names in _MONTH_NAMES]

_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_PARTS = re.compile(r"\d{1,8}|[a-z]+")


def iso_date(text: str) -> str | None:
    """YYYY-MM-DD, or None unless the text can mean only one day: 05/02/1974 can mean two."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    parts = _PARTS.findall(_COMPACT.sub(r"\1-\2-\3", plain))
    numbers = [int(part) for part in parts if part.isdigit()]
    named = [MONTHS[part] for part in parts if part in MONTHS]
    if named and len(numbers) >= 2:
        month, (day, year) = named[0], sorted(numbers[:2])
    elif len(numbers) < 3:
        return None
    elif numbers[0] > 31:
        year, month, day = numbers[:3]
    else:
        (month, day), year = sorted(numbers[:2]), numbers[2]
        if month != day <= 12:
            return None
    return f"{year}-{month:02}-{day:02}" if 1000 < year < 3000 and 0 < month < 13 and 0 < day < 32 else None
