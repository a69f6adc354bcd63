"""The built-in patterns. They are RE2's, so linear in time, and run on folded text (see nesting/folding)."""

from typing import NamedTuple

from spanmask.detect import phones
from spanmask.detect import validators as check
from spanmask.detect.findings import Rank
from spanmask.detect.validators import Validator
from spanmask.pseudonyms.dates import MONTHS


class Pattern(NamedTuple):
    name: str
    kind: str
    regex: str  # its group, if it has one, is the value
    validator: Validator | None = None
    rank: Rank = Rank.SHAPE
    # A simpler pattern that occurs wherever this one does. Repeats that any word enters multiply the states
    # of the automaton that all patterns share, so they stay out of it.
    sign: str = ""
    in_groups: bool = False  # the value may start at a later group of a match that is refused
    shortest: int = 0  # no shorter text can hold it


def _alone(regex: str) -> str:
    return rf"(?:\b|_)({regex})(?:\b|_)"


def _after(label: str, value: str) -> str:
    """A value that a sentence introduces: "my account number is 4471902"."""
    number = r"(?:[ _-]?(?:number|num|no|nr|id)\b\.?)?"
    return rf"""(?i:\b(?:{label}){number}[*"']*(?:s| is| was)?)[\s:=*#"'`/(]{{1,6}}({value})"""


_B64 = "[A-Za-z0-9+/_-]"
_CUT_DOMAIN = r"@(?:[A-Za-z][\w-]*\.?[a-z]?)?(?:\z|\.\.\.)"
_HEXTET = "[0-9A-Fa-f]{1,4}"
_MONTH = rf"(?i:{'|'.join(MONTHS)})\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:19|20)\d\d"
DATE = (
    rf"\b(?:{_YEAR}[-/.\x80] ?[01]?\d[-/.\x80] ?[0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:{_YEAR}|\d\d)\b"
    rf"|\d\d[A-Z]{{3}}{_YEAR}|{_DAY}[ -](?:of |de )?{_MONTH},?[ -](?:de )?(?:{_YEAR}|'?\d\d\b)"
    rf"|{_MONTH} {_DAY},? {_YEAR})"
)
# Only a short first group can go on after a space: 447 1902.
NUMBERED = r"(?:\d{1,4}(?: \d{3,4}\b)+|[A-Z]{0,4}-?\d[A-Z\d]*(?:-\d+)*)"
_REFERENCE = NUMBERED + r"\b"
_PROVIDER_KEYS = (
    r"(?:sk|rk)-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{22,}|glpat-[\w-]{20,}"
    r"|xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|(?:hf|npm|gsk|r8|whsec|shp[a-z]{2}|dop_v1|lsv2_[a-z]{2}|pcsk|sbp)_[A-Za-z0-9_]{24,}"
    r"|(?:xai|pplx|tvly|pypi|nvapi)-[\w-]{24,}|hv[sb]\.[\w-]{24,}|dapi[0-9a-f]{32}"
    r"|[a-z]+[_-](?:live|test|prod|secret|key|sk|pat|token)[_-][A-Za-z0-9]{16,}"
)
_NAME = r"(?:[A-Z][A-Za-z'-]*\.?|\d+(?:st|nd|rd|th))"
_PARTICLE = r"(?:de|du|des|la|le|les|del|della|dei|di|da|do|dos|das|los|las) |[dl]'"
_HOUSE = r"\d{1,5}[A-Za-z]?(?:[/-]\d{1,4})?\b"
_UNIT = r"(?:,? (?:Apt\.?|Apartment|Suite|Ste\.?|Unit|Flat) ?#?\d+[A-Za-z]?\b)?"
_ENGLISH_ROAD = (
    "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Boulevard|Blvd|Court|Place|Way|Terrace|Close|Crescent|Square"
    "|Highway|Hwy|Parkway|Pkwy|Circle|Plaza|Gardens|Grove|Mews|Row|Alley"
)
_LEADING_ROAD = (
    r"(?i:rue|avenue|boulevard|chemin|impasse|allee|quai|calle|avenida|avda\.|paseo|carrer|viale|piazza|corso"
    r"|rua|travessa|alameda|praca|ulica|ul\.|al\.|aleja|plac|pl\.|jalan|jl\.)|Via"
)
_STREET_NAME = rf"(?:(?:{_PARTICLE})*{_NAME} ){{0,3}}(?:{_PARTICLE})*[A-Z][A-Za-z'-]+"
_JOINED_ROAD = (
    r"strase|strasse|str\.|weg|gasse|platz|allee|straat|laan|gracht|gatan|vagen|vej|gade|veien|katu"
)
_US_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ALN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT|V[AT]"
    "|W[AIVY]"
)
POSTCODE = (
    r"(?:[A-Za-z]{1,2}\d[A-Za-z\d]? ?\d[A-Za-z][A-Za-z\d]|\d{4} ?[A-Z]{2}|\d{2,5}[ -]\d{2,4}|\d{4,8})\b"
)
_NATIONAL_NUMBERS = {
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "cn.ric": r"[1-8]\d{5}(?:19|20)\d{9}[\dXx]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"\d{6}[-A]\d{3}[0-9A-Y]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "in_.aadhaar": r"[2-9]\d{3} \d{4} \d{4}",
    "in_.pan": r"[A-Z]{3}P[A-Z]\d{4}[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d{6}-[1-8]\d{6}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",
    "se.personnummer": r"(?:19|20)?\d{6}-\d{4}",
}
_ID_DOCUMENTS = (
    r"ssn|social(?: security)?|nric|national (?:id|insurance)|passport|driv(?:er'?s?|ing) licen[sc]e"
    r"|tax ?id|nhs|pesel|bsn|aadhaar|cpf|dni|nif|steuer-?id|personnummer|id card|identity card"
)
_CONTEXT, _LIKELY = Rank.CONTEXT, Rank.RECOGNISED

PATTERNS = (
    Pattern("data URL", "media", rf"\bdata:[\w.+/;=-]{{0,100}};base64,({_B64}+=*)"),
    Pattern(
        "file in base64", "media", rf"(?:\b(?:iVBORw0KGg|R0lGOD[dl]|JVBERi0|UklGR|UEsDB)|/9j/4){_B64}{{8,}}=*"
    ),
    Pattern(
        "long base64",
        "media",
        rf"{_B64}{{200,}}=*|(?:{_B64}{{60,}}\r?\n){{3,}}{_B64}*=*",
        check.binary,
        sign="[a-z0-9][A-Z]",
        shortest=180,
    ),
    Pattern("binary", "media", r"(?s)^.*(?:\x00.*){3}|<Buffer(?: [0-9a-f]{2})+[^>]*>"),
    Pattern("private key", "secret", r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\z)"),
    Pattern("JWT", "secret", r"\beyJ[\w-]{8,}\.[\w-]*(?:\.[\w-]+)*"),
    Pattern("provider key", "secret", rf"\b(?:{_PROVIDER_KEYS})", check.random_looking),
    Pattern(
        "webhook",
        "secret",
        r"(?:hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot)([\w:/-]{20,})",
    ),
    Pattern("bearer token", "secret", r"\b(?i:bearer) ([\w.~+/-]{8,}=*)", check.not_a_word, _CONTEXT),
    Pattern("basic login", "secret", rf"\bBasic ({_B64}{{12,}}=*)", check.random_looking, _CONTEXT),
    Pattern(
        "command login",
        "secret",
        r"(?:\bcurl .* (?:-u|--user) \S+:|\bmysql\w* (?:.* )?-p|--(?:password|token|api-key) )([^\s\"']+)",
    ),
    Pattern(
        "stated password",
        "secret",
        r"(?i)\b(?:password|passcode|passphrase|passwort|pin|cvv|cvc)(?: code| for \w+)? (?:is|was|to|ist):? "
        r"""["'`]?([^\s"'`]+)""",
        check.stated_password,
        _CONTEXT,
    ),
    Pattern(
        "stated key", "secret", _after("key|token|secret", r"[\w.+/=-]{16,}"), check.random_looking, _CONTEXT
    ),
    Pattern("card code", "secret", r"(?i)\b(?:cvv|cvc|pin) (\d{3,6})\b", None, _CONTEXT),
    Pattern(
        "e-mail",
        "email",
        r"[A-Za-z0-9](?:[\w.+%-]|\b'\b)*@[A-Za-z0-9][\w.-]*\.[A-Za-z]{2,}",
        check.email,
        sign="@[A-Za-z0-9]",
    ),
    Pattern(
        "cut e-mail",
        "email",
        rf"\w[\w.+-]{{2,}}{_CUT_DOMAIN}",
        check.could_be_cut,
        _LIKELY,
        sign=_CUT_DOMAIN,
    ),
    Pattern(
        "spelt-out e-mail",
        "email",
        r"(?i)\w[\w.+-]*(?: dot \w+)*(?: ?[\[(]at[\])] ?[\w-]+(?:(?:\.| dot | ?[\[(]dot[\])] ?)[\w-]+)+"
        r"| at [\w-]+(?: dot [a-z]{2,})+)",
        sign=r"(?i)[\[(]at[\])]| dot [a-z]{2}",
    ),
    Pattern("ACCT-", "account", _alone(r"(?i:ACCT)[-_#]?(?:\d{3,4} \d{4}|[A-Z]{0,4}\d[A-Z\d]{2,}(?:-\d+)*)")),
    Pattern("ORD-", "order", _alone(r"(?i:ORD)[-_#]?[A-Z]{0,4}\d[A-Z\d]{2,}(?:-\d+)*")),
    Pattern(
        "IBAN",
        "iban",
        _alone(r"[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]{4}){1,8}(?:[ -]?[A-Za-z0-9]{1,3})?"),
        check.iban,
        in_groups=True,
    ),
    Pattern(
        "card",
        "card",
        _alone(r"\d{12,19}|\d{4}(?:[ .-] ?\d{4}){2,3}(?:[ -]\d{1,3})?|\d{4}[ -]\d{6}[ -]\d{4,5}"),
        check.card,
        in_groups=True,
    ),
    Pattern("SSN", "national_id", _alone(r"\d{3}-\d\d-\d{4}")),
    Pattern("NINO", "national_id", _alone(r"[A-CEGHJ-TW-Z][A-CEGHJ-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]")),
    *(
        Pattern(module, "national_id", _alone(regex), check.checked_by(module))
        for module, regex in _NATIONAL_NUMBERS.items()
    ),
    Pattern("IPv4", "ip", _alone(r"\d{1,3}(?:\.\d{1,3}){3}"), check.ip_address),
    Pattern(
        "IPv6",
        "ip",
        rf"\b{_HEXTET}(?:(?::{_HEXTET}){{7}}\b|(?::{_HEXTET}){{0,6}}::(?:{_HEXTET}(?::{_HEXTET}){{0,6}}\b)?)",
        check.ip_address,
    ),
    Pattern(
        "international phone",
        "phone",
        r"(?:\(\+\d{1,3}\)|\+ ?\(?\d)(?:(?:[ ./-]| - |[ -]?\(|\)[ .-]?)?\d){6,24}",
        phones.international_phone,
    ),
    Pattern(
        "home folder",
        "os_user",
        r"(?:(?:^|[^\w.]|/var|/export|/mnt/[a-z])/(?:home|Users)/|\b[A-Za-z]:[\\/]+(?i:users)[\\/]+)"
        r"([\w.-]*\w(?: [A-Z]\w+\b)?)",
    ),
    Pattern(
        "stated account",
        "account",
        _after("accounts?|acct\\.?|a/c|konto", _REFERENCE),
        check.identifier,
        _CONTEXT,
    ),
    Pattern("stated order", "order", _after("orders?", _REFERENCE), check.identifier, _CONTEXT),
    Pattern(
        "stated user",
        "user_id",
        _after(
            r"(?:user|customer|member|patient)[ _-]?(?:id|number)|user ?name", r"[A-Za-z.-]*[\d_][\w.-]*\w"
        ),
        None,
        _CONTEXT,
    ),
    Pattern(
        "user in path",
        "user_id",
        r"/(?:users|customers|members|patients)/([A-Za-z.-]*\d[\w.-]{3,})",
        None,
        _CONTEXT,
    ),
    Pattern(
        "stated id",
        "national_id",
        _after(_ID_DOCUMENTS, r"[A-Z\d]+(?:[ .-]?\d+)*[A-Z\d]*\b"),
        check.has_digits,
        _CONTEXT,
    ),
    *(
        Pattern(f"number after {kind}", kind, r"\b\d{6,12}\b", check.introduced_as(kind), _CONTEXT)
        for kind in ("account", "order")
    ),
    Pattern("birth date", "dob", DATE, check.birth_date, _CONTEXT),
    Pattern(
        "birthday",
        "dob",
        _after("birthday|born on", rf"{_DAY} (?:of )?{_MONTH}\b|{_MONTH} {_DAY}\b"),
        None,
        _LIKELY,
    ),
    Pattern(
        "North American phone",
        "phone",
        r"(?:\b(?:00)?1[ .-])?(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}",
        phones.north_american_phone,
        _CONTEXT,
    ),
    Pattern(
        "national phone",
        "phone",
        r"(?:\(\d{1,5}\)[ -]?\d|\b\d(?:(?:[ ./-]| \()?\d|\)[ -]?\d){2})(?:(?:[ ./-]| \(|\)[ -]?)?\d){4,}\b",
        phones.national_phone,
        _CONTEXT,
    ),
    Pattern(
        "stated postcode",
        "address",
        _after("post ?code|postal code|zip(?: ?code)?|plz|cep", POSTCODE),
        None,
        _CONTEXT,
    ),
    Pattern("British postcode", "address", r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b", None, _LIKELY),
    Pattern("Canadian postcode", "address", r"\b[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b", None, _LIKELY),
    Pattern("ZIP code", "address", rf"[a-z], (?:{_US_STATES}),? (\d{{5}}(?:-\d{{4}})?)\b", None, _LIKELY),
    Pattern("post box", "address", r"(?i)\b(?:p\.? ?o\.? box|postfach) \d+", None, _LIKELY),
    Pattern(
        "street",
        "address",
        rf"\b(?:{_HOUSE},? (?:{_NAME} ){{1,3}}(?:{_ENGLISH_ROAD})\b{_UNIT}"
        rf"|{_HOUSE},? (?:{_LEADING_ROAD}) {_STREET_NAME}|(?:{_LEADING_ROAD}) {_STREET_NAME},? {_HOUSE}"
        rf"|[A-Z][A-Za-z-]+(?:-| )?(?i:{_JOINED_ROAD}) {_HOUSE})",
        None,
        _LIKELY,
    ),
)
