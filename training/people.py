"""Invented people's names, from Faker's and Mimesis's lists for many countries."""

import importlib
import pkgutil
from functools import cache

import faker.providers.person


@cache
def name_words() -> set[str]:
    words = set()
    for module in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{module.name}").Provider
        for field in dir(provider):
            names = getattr(provider, field)
            if ("first_" in field or "last_" in field) and isinstance(names, list | tuple | dict):
                words |= {name.lower() for name in names if isinstance(name, str)}
    return words
