"""The values that rules can ask for but not spell out."""

import string
from collections.abc import Callable
from functools import cache, partial
from random import Random

import wordfreq
from anyascii import anyascii

from training import people, places
from training.ordinary_words import TARGET
from training.vocabulary import LANGUAGES, OTHER_SCRIPTS, nearest_words, spelling_ranks

SHOP_SEEDS = (
    "coat sandals sofa blanket saucepan oven rucksack necklace headphones lotion wrench cotton cake toy"
)


@cache
def ordinary_words() -> list[str]:
    return TARGET.read_text(encoding="utf-8").split()


def _word(random: Random) -> str:
    words = ordinary_words()
    return words[40 + int(24_000 * random.random() ** 2.5)]


@cache
def _words_ending(suffix: str) -> list[str]:
    return [word for word in ordinary_words()[:8000] if word.endswith(suffix)]


@cache
def _shop_words() -> list[str]:
    """Far more things to buy than a rule could list."""
    words = [word for word in ordinary_words()[200:24_000] if word not in people.name_words()]
    return [word.title() for seed in SHOP_SEEDS.split() for word in nearest_words(seed, words, 60)]


@cache
def _wordlike_names(given: bool) -> list[str]:
    """Names such as Grace and Price."""
    ordinary = set(ordinary_words()[200:])
    lists = [names for names in people.name_lists() if names.locale in ("en_US", "en_GB", "en_NZ")]
    names = {name for names in lists for name in (names.given if given else names.family)}
    return sorted(name for name in names if name.lower() in ordinary)


@cache
def _very_common_words() -> set[str]:
    return set(ordinary_words()[:8000])


def _unlike_a_word(name: Callable[[Random], str], random: Random) -> str:
    while (drawn := name(random)).lower() in _very_common_words() or len(drawn) < 2:
        pass
    return drawn


def _coined(random: Random) -> str:
    """A pronounceable word that no lexicon has, made of the ends of two that it has."""
    head, tail = _word(random), _word(random)
    return head[: random.randint(3, 6)] + tail[-random.randint(2, 5) :]


def _coined_name(random: Random) -> str:
    head, tail = (anyascii(people.family_name(random)).split()[-1] for _ in range(2))
    return (head[: random.randint(2, 5)] + tail[-random.randint(2, 5) :]).capitalize()


@cache
def _foreign_words(language: str) -> list[str]:
    ranks, names = spelling_ranks(), people.name_words()
    return [
        word
        for rank, word in enumerate(list(wordfreq.get_frequency_dict(language))[:12_000])
        if not word[0].isdigit()
        and (
            rank < 150 or (word not in names and (word.title() not in ranks or word in ranks or rank < 1500))
        )
    ]


def _foreign_run(random: Random, language: str | None = None) -> str:
    """Words drawn by frequency: no sentence, but the vocabulary of one."""
    language = language or random.choice(
        [*LANGUAGES, *LANGUAGES[:6], "de", "de", "ru", *OTHER_SCRIPTS, *OTHER_SCRIPTS[:5] * 2]
    )
    words = _foreign_words(language)
    run: list[str] = []
    for _ in range(random.randint(1, 12)):
        rank = int(len(words) ** random.random() ** 0.6) - 1
        is_noun = language == "de" and rank > 200 and random.random() < 0.6
        run.append(words[rank].capitalize() if is_noun or not run else words[rank])
    # Korean is listed by morphemes, several of which make a word.
    gaps = {"zh": [""], "ja": [""], "ko": ["", " "]}.get(language, [" "] * 20 + [", ", "-"])
    return run[0] + "".join(random.choice(gaps) + word for word in run[1:])


def _characters(alphabet: str, *lengths: int) -> Callable[[Random], str]:
    return lambda random: "".join(random.choices(alphabet, k=random.choice(lengths)))


def _login(random: Random) -> str:
    given, family = (anyascii(name).lower().replace(" ", "") for name in people.name_pair(random))
    return random.choice(
        [f"{given}.{family}", f"{given}_{family}", given[:1] + family, given, given + family]
    )


FILLERS: dict[str, Callable[[Random], str]] = {
    "listed_full_name": people.full_name,
    "listed_given_name": partial(_unlike_a_word, people.given_name),
    "listed_family_name": partial(_unlike_a_word, people.family_name),
    "english_name": people.english_name,
    "wordlike_given_name": lambda random: random.choice(_wordlike_names(True)),
    "wordlike_family_name": lambda random: random.choice(_wordlike_names(False)),
    "family_comma_given": lambda random: ", ".join(reversed(people.name_pair(random))),
    "cyrillic_name": partial(people.name_in, ("ru", "uk", "bg")),
    "arabic_name": partial(people.name_in, ("ar", "fa")),
    "devanagari_name": partial(people.name_in, ("hi", "mr", "ne")),
    "chinese_name": partial(people.name_in, ("zh",)),
    "japanese_name": partial(people.name_in, ("ja",)),
    "korean_name": partial(people.name_in, ("ko",)),
    "coined_name": _coined_name,
    "login": _login,
    "listed_street": lambda random: places.address(random).street,
    "listed_postcode": lambda random: places.address(random).postcode,
    "listed_town": lambda random: places.address(random).town,
    "real_town": places.real_town,
    "country": lambda random: random.choice(places.countries()),
    "state": lambda random: random.choice(places.states()),
    "province": lambda random: random.choice(places.provinces()),
    "word": _word,
    "shop_word": lambda random: random.choice(_shop_words()),
    "word_in_ed": lambda random: random.choice(_words_ending("ed")),
    "word_in_ing": lambda random: random.choice(_words_ending("ing")),
    "word_in_s": lambda random: random.choice(_words_ending("s")),
    "coined": _coined,
    "foreign_run": _foreign_run,
    "arabic_run": partial(_foreign_run, language="ar"),
    "n": lambda random: str(int(10 ** (3 * random.random()))),
    "hex": _characters("0123456789abcdef", 4, 6, 7, 8, 12, 16, 24, 32),
    "base_sixty_two": _characters(string.ascii_letters + string.digits, 5, 8, 12, 20, 24, 29, 40),
    "token": _characters(string.ascii_uppercase + "234567", 12),
}
