"""What the words before a number say it is."""

import re
from typing import NamedTuple

from spanmask.detect.words import plain, plain_words

_WORDS = {
    "phone": "phone phones telephone tel ph mobile mob cell cellphone landline call calls calling called "
    "ring rang dial dialing dialling fax whatsapp sms text texted reach reached contact contacted "
    "telefon telefono telefone telefoon telefonnummer handy anrufen portable movil celular cellulare "
    "llamar appeler телефон тел звоните फ़ोन फोन मोबाइल هاتف الهاتف هاتفي جوال",
    "card": "card cards cc visa mastercard amex maestro karte kreditkarte carte tarjeta cartao carta карта",
    "iban": "iban",
    "dob": "born birth birthday birthdate dob bday geboren geb geburtsdatum geburtstag nee naissance "
    "nacimiento nacido nacida naci nascimento nascido nascida nascita nato nata urodzenia urodzony urodzona "
    "geboortedatum рождения родился родилась जन्म जन्मतिथि الميلاد ميلادي",
    "version": "version versions v ver build release revision rev firmware section upgrade upgraded oid",
    "account": "account accounts acct konto compte cuenta",
    "order": "order orders bestellung commande pedido",
    "other": "tracking track awb waybill consignment shipment parcel invoice reference ref serial isbn imei "
    "ean sku item product ticket batch job transaction confirmation timestamp total amount balance price "
    "bytes flight case policy",
}
_CUES = {plain(word): cue for cue, words in _WORDS.items() for word in words.split()}
_UNSPACED_CUES = re.compile(
    "(?P<phone>电话|電話|手机|手機|携帯|전화|휴대폰|연락처|โทร)|(?P<dob>生日|出生|生年月日|誕生日|생년월일|생일)"
)
_FILLERS = frozenset(
    "number numbers no nr num id ids date digits file is was s it my the me us them him her on at to of "
    "in and or".split()
)
_OWNERS = frozenset({"my", "his", "her", "their", "our", "your", "new", "home", "work", "direct"})
_REACH = 56


class Cue(NamedTuple):
    says: str
    is_adjacent: bool  # only fillers, such as "number is", stand between it and the value

    @property
    def names_another_number(self) -> bool:
        return self.is_adjacent and self.says in ("account", "order", "other")


NO_CUE = Cue("", False)


def cue_before(text: str, start: int) -> Cue:
    window = text[max(0, start - _REACH) : start]
    adjacent, later = True, ""
    words = plain_words(window.replace(".o.b", "ob").replace(".O.B", "OB"))
    while words:
        word = words.pop()
        says = _CUES.get(word) or ("phone" if word in _OWNERS and later in ("number", "line") else "")
        if says:
            is_code_call = says == "phone" and (
                later == "id" or words[-1:] in (["tool"], ["function"], ["api"])
            )
            return Cue("other" if is_code_call else says, adjacent)
        # A long number is a filler too, so that a cue reaches along a list.
        adjacent, later = adjacent and (word in _FILLERS or (len(word) > 5 and word.isdigit())), word
    if not window.isascii() and (cues := list(_UNSPACED_CUES.finditer(window))):
        return Cue(cues[-1].lastgroup or "", len(window) - cues[-1].end() < 8)
    return NO_CUE
