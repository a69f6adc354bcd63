"""Turn a policy's `recogniser` section into a function from texts to entities."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import spacy
from spacy.language import Language

from spanmask.detect.entities import Entity, Recognised
from spanmask.detect.recogniser.pipeline import COMPONENT, SHIPPED, EntityFinder
from spanmask.detect.recogniser.windows import BatchFinder, find_in_windows
from spanmask.errors import ConfigError
from spanmask.policy.recogniser import RecogniserSettings

Examiner: TypeAlias = Callable[[list[str]], Recognised]

# The label for people in spaCy's English models, in its other models, and our own labels.
USUAL_LABELS = {"PERSON": "person", "PER": "person", "person": "person", "address": "address"}
# spaCy's entity recogniser gives no confidence. This is enough to mask a find, not to trust it elsewhere.
UNSCORED = 0.6


def load_examiner(settings: RecogniserSettings) -> Examiner:
    try:
        nlp = spacy.load(settings.pipeline or SHIPPED)
        find = _finder(nlp, settings)
        # A pipeline that fails on every text is a fault of configuration, not of the texts.
        find_in_windows(find, ["A first text to read."])
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(_advice(settings, error)) from None
    return partial(_examine, find)


def _finder(nlp: Language, settings: RecogniserSettings) -> BatchFinder:
    if nlp.pipe_names == [COMPONENT] and not settings.labels:
        finder = nlp.get_pipe(COMPONENT)
        assert isinstance(finder, EntityFinder)
        finder.threshold = settings.threshold
        return finder.find
    if COMPONENT in nlp.pipe_names:
        nlp.get_pipe(COMPONENT).threshold = settings.threshold  # type: ignore[attr-defined]
    return partial(_find_with_docs, nlp, _label_map(nlp, settings))


def _label_map(nlp: Language, settings: RecogniserSettings) -> dict[str, str]:
    """Refuse a map that would quietly find nothing."""
    offered = {label for labels in nlp.pipe_labels.values() for label in labels}
    labels = settings.labels or {label: kind for label, kind in USUAL_LABELS.items() if label in offered}
    if not labels or (offered and not offered >= labels.keys()):
        raise ConfigError(
            "recogniser.labels must map the pipeline's own labels to kinds, as in {PERSON: person}. "
            f"Its labels are: {', '.join(sorted(offered)) or 'none that it declares'}."
        )
    return labels


def _find_with_docs(nlp: Language, labels: dict[str, str], texts: list[str]) -> list[tuple[int, Entity]]:
    # spaCy cannot hash a lone surrogate; this swaps each for one question mark.
    texts = [text.encode(errors="replace").decode() for text in texts]
    # Outside a memory zone spaCy keeps every word that it has ever seen.
    with nlp.memory_zone():
        return [
            (number, (span.start_char, span.end_char, labels[span.label_], UNSCORED))
            for number, doc in enumerate(nlp.pipe(texts))
            for span in doc.ents
            if span.label_ in labels
        ]


def _examine(find: BatchFinder, texts: list[str]) -> Recognised:
    try:
        return [*find_in_windows(find, texts)]
    except Exception:  # not passed on, because it may quote a text
        return [None] if len(texts) == 1 else [_examine(find, [text])[0] for text in texts]


def _advice(settings: RecogniserSettings, error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}"
    if settings.pipeline is None:
        return f"The built-in recogniser did not load. Reinstall spanmask. ({cause})"
    return (
        f"recogniser.pipeline: {settings.pipeline!r} did not load. Install that spaCy package beside "
        f"spanmask, give the path of its folder, or remove the setting to use the built-in one. ({cause})"
    )
