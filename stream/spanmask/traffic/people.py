"""Invented customers. Domains and phone numbers come from ranges that are reserved for examples."""

import unicodedata
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from stdnum import iban, luhn

FIRST_NAMES = """
    Amara Bartosz Camille Dmitri Elif Farid Greta Hiroshi Imogen José Kwame Leila Mateo Nadia Oskar
    Priya Quentin Rosalind Siddharth Tamsin Ulrike Viktor Wanjiru Ximena Yusuf Zoë Anders Beatriz Callum
    Deepa Emeka Fiona Gustavo Hannah Ibrahim Joanna Kenji Lucía Marcus Noor Olivia Pavel Renée Stefan
    Thandiwe
""".split()
LAST_NAMES = """
    Abernathy Bergström Castellanos Dubois Eriksen Fitzgerald Gallagher Haddad Ivanova Jankowski
    Kowalczyk Lindqvist Mbeki Nakamura Okafor Papadopoulos Quintero Raghavan Schröder Thackeray
    Underwood Vasquez Whitfield Yamamoto Zielinski Adeyemi Brennan Chaudhary Delacroix Esposito Ferreira
    Grünewald Hoffmann Iyer Jovanovic Kaplan Lombardi Muñoz Novak Oyelaran Petrov Rahman Sandoval Tanaka
""".split()
STREETS = ("Alder", "Brunswick", "Cedar", "Foundry", "Harbour", "Juniper", "Kingfisher", "Orchard", "Quarry")
STREET_TYPES = ("Street", "Road", "Avenue", "Lane", "Drive", "Close")
CITIES = ("Leeds", "Bristol", "Dundee", "Norwich", "Swansea", "Exeter", "Carlisle", "Lincoln")
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Planted(NamedTuple):
    """A personal value, as it is spelt in the traffic."""

    kind: str
    value: str


@dataclass(frozen=True)
class Customer:
    name: str
    email: str
    phone: str
    street: str
    city: str
    account: str  # digits only, like the order
    order: str
    card: str
    iban: str
    relative: str  # named only in prose, so only the recogniser can find them

    def values(self) -> list[Planted]:
        return [
            Planted("person", self.name),
            Planted("person", self.relative),
            Planted("address", self.street),
            Planted("email", self.email),
            Planted("phone", self.phone),
            Planted("account", self.account),
            Planted("order", self.order),
            Planted("card", self.card),
            Planted("iban", self.iban),
        ]


def invent_word(random: Random, syllables: int) -> str:
    return "".join(random.choices(SYLLABLES, k=syllables))


def invent_customer(random: Random, unique: bool) -> Customer:
    def name() -> str:
        last = invent_word(random, 4).title() if unique else random.choice(LAST_NAMES)
        return f"{random.choice(FIRST_NAMES)} {last}"

    def digits(count: int) -> str:
        return str(random.randrange(10 ** (count - 1), 10**count))

    full_name = name()
    mailbox = unicodedata.normalize("NFKD", full_name).encode("ascii", "ignore").decode().replace(" ", ".")
    card = f"4{digits(14)}"
    bank_account = f"37040044{digits(10)}"
    return Customer(
        name=full_name,
        email=f"{mailbox.lower()}{digits(4)}@example.{random.choice(('com', 'org', 'net'))}",
        phone=f"+44 20 7946 0{digits(3)}",
        street=f"{random.randrange(1, 400)} {random.choice(STREETS)} {random.choice(STREET_TYPES)}",
        city=random.choice(CITIES),
        account=digits(8),
        order=digits(8),
        card=card + luhn.calc_check_digit(card),
        iban=f"DE{iban.calc_check_digits(f'DE00{bank_account}')}{bank_account}",
        relative=name(),
    )
