"""Invented people's names, from Faker's and Mimesis's lists for many countries."""

import pkgutil
import warnings
from collections.abc import Callable
from functools import cache
from random import Random
from types import ModuleType
from typing import NamedTuple

import faker.providers.person
import mimesis
from anyascii import anyascii
from faker import Faker

DRAWS = 3000
FAMILY_FIRST = ("zh", "ja", "ko")
ROMANISED = ("ru", "uk", "bg", "el", "ka", "hy", "zh", "ko")
PARTICLES = ["de", "van", "von", "van der", "de la", "da", "di", "al", "el", "bin", "dos", "del", "le"]


class Names(NamedTuple):
    locale: str
    given: list[str]
    family: list[str]


def fakers(providers: ModuleType) -> list[Faker]:
    """A seeded Faker for each locale that has its own provider of this sort."""
    locales = sorted(module.name for module in pkgutil.iter_modules(providers.__path__))
    with warnings.catch_warnings(action="ignore"):  # some locales are deprecated
        found = [Faker(locale, use_weighting=False) for locale in locales if "_" in locale or locale == "sw"]
    for fake in found:
        fake.seed_instance(0)
    return found


def mimesis_locales() -> list[mimesis.Locale]:
    return [locale for locale in mimesis.Locale if not locale.value.startswith("ar-")]


@cache
def name_lists() -> list[Names]:
    def draw(name: Callable[[], str]) -> list[str]:
        names = {name().strip() for _ in range(DRAWS)} - {""}
        return sorted(name.title() if name.isupper() and name < "\u0530" else name for name in names)

    def romanise(names: list[str]) -> list[str]:
        return [anyascii(name).replace("'", "").capitalize() for name in names]

    lists = []
    for fake in fakers(faker.providers.person):
        locale = fake.locales[0]
        lists.append(Names(locale, draw(fake.first_name), draw(fake.last_name)))
        if locale == "ja_JP":
            lists.append(Names("latin", draw(fake.first_romanized_name), draw(fake.last_romanized_name)))
    for locale in mimesis_locales():
        person = mimesis.Person(locale, seed=0)
        lists.append(Names(locale.value, draw(person.first_name), draw(person.last_name)))
    others = [names for names in lists if names.locale.startswith(ROMANISED)]
    return lists + [Names("latin", romanise(given), romanise(family)) for _, given, family in others]


@cache
def name_words() -> set[str]:
    return {name.lower() for _, given, family in name_lists() for name in given + family}


@cache
def _english_lists() -> list[Names]:
    return [names for names in name_lists() if names.locale in ("en_US", "en_GB", "en", "en-gb", "en_NZ")]


def _some_names(random: Random) -> Names:
    return random.choice(_english_lists() if random.random() < 0.3 else name_lists())


def _as_typed(name: str, random: Random) -> str:
    """Many people type their names without the accents."""
    is_latin = name[0] < "\u0250"
    return anyascii(name) if is_latin and random.random() < 0.25 else name


def given_name(random: Random) -> str:
    return _as_typed(random.choice(_some_names(random).given), random)


def family_name(random: Random) -> str:
    return _as_typed(random.choice(_some_names(random).family), random)


def english_name(random: Random) -> str:
    names = random.choice(_english_lists())
    return random.choice(random.choice([names.given, names.family]))


def name_pair(random: Random) -> tuple[str, str]:
    names = _some_names(random)
    return _as_typed(random.choice(names.given), random), _as_typed(random.choice(names.family), random)


def name_in(languages: tuple[str, ...], random: Random) -> str:
    names = random.choice([names for names in name_lists() if names.locale.startswith(languages)])
    return random.choice(names.given) if random.random() < 0.3 else full_name(random, names)


def full_name(random: Random, names: Names | None = None) -> str:
    locale, given_names, family_names = names or _some_names(random)
    given, family = random.choice(given_names), random.choice(family_names)
    if locale.startswith(FAMILY_FIRST):
        return family + random.choice(["", " "] if locale.startswith("ja") else ["", "", "", " "]) + given
    initial = random.choice(given_names)[0]
    forms = [
        (f"{given} {family}", 70),
        (f"{given} {family_name(random) if family < 'ɐ' else family}", 5),
        (f"{given} {random.choice(given_names)} {family}", 5),
        (f"{given} {family} {random.choice(family_names)}", 4),
        (f"{given} {initial}{random.choice(['.', '.', ''])} {family}", 5),
        (f"{given} {family}-{random.choice(family_names)}", 2.5),
        (f"{given}-{random.choice(given_names)} {family}", 1.5),
        (f"{given} {random.choice(PARTICLES)} {family}", 1.5),
        (f"{initial}. {family}", 2),
        (f"{given} {family[0]}", 0.5),
        (f"{family} {given}", 3),
    ]
    return _as_typed(random.choices(forms, [weight for _, weight in forms])[0][0], random)
