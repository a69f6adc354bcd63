"""Our spaCy pipeline: `load()(text).ents` are the people and addresses in `text`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import filter_spans

from spanmask.detect.entities import Entity
from spanmask.detect.recogniser.lexicon import Lexicon
from spanmask.detect.recogniser.network import Batch, build_network, softmax
from spanmask.detect.recogniser.tags import decode
from spanmask.detect.recogniser.tokens import Alphabet, tokenise
from spanmask.detect.recogniser.windows import find_in_windows
from spanmask.policy.recogniser import RecogniserSettings

SHIPPED = Path(__file__).with_name("model")
COMPONENT = "spanmask_ner"
# Raise it whenever tokens, features or layers change, so that older weights are refused.
WEIGHTS_FILE = "weights-1.npz"


class EntityFinder:
    """The pipeline's one component."""

    labels = ("person", "address")
    alphabet: Alphabet
    lexicon: Lexicon

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self.network = build_network()

    def __call__(self, doc: Doc) -> Doc:
        [entities] = find_in_windows(self.find, [doc.text])
        # spaCy's tokens can be coarser than ours: "Ada_Okafor.pdf" is one.
        _split_tokens(doc, {edge for start, end, _, _ in entities for edge in (start, end)})
        spans = (doc.char_span(start, end, kind, alignment_mode="expand") for start, end, kind, _ in entities)
        doc.set_ents(filter_spans(span for span in spans if span is not None))
        return doc

    def find(self, texts: list[str]) -> Iterator[tuple[int, Entity]]:
        """The work of `__call__` for a batch, without the cost of a Doc for each text."""
        tokens = tokenise(texts, self.alphabet)
        reading = self.network.predict(Batch(tokens, self.lexicon.describe(tokens.features)))
        return decode(tokens, reading.read, softmax(reading.scores), self.threshold)

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        path.mkdir(exist_ok=True)
        network = np.frombuffer(self.network.to_bytes(), np.uint8)
        tables = self.alphabet._asdict() | self.lexicon._asdict()
        np.savez_compressed(path / WEIGHTS_FILE, network=network, **tables)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> Self:
        with np.load(path / WEIGHTS_FILE) as stored:
            self.alphabet = Alphabet(*(stored[name] for name in Alphabet._fields))
            self.lexicon = Lexicon(*(stored[name] for name in Lexicon._fields))
            self.network.from_bytes(stored["network"].tobytes())
        return self


@Language.factory(
    COMPONENT,
    default_config={"threshold": RecogniserSettings().threshold},
    assigns=["doc.ents"],
    retokenizes=True,
)
def make_entity_finder(nlp: Language, name: str, threshold: float) -> EntityFinder:
    return EntityFinder(threshold)


def load() -> Language:
    return spacy.load(SHIPPED)


def _split_tokens(doc: Doc, edges: set[int]) -> None:
    with doc.retokenize() as retokenizer:
        for token in doc:
            cuts = [cut for cut in range(1, len(token)) if token.idx + cut in edges]
            if cuts:
                pieces = [token.text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
                retokenizer.split(token, pieces, heads=[(token, 0)] * len(pieces))
