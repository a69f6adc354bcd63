"""The training loop."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from thinc.api import Adam, Linear, fix_random_seed

from spanmask.detect.recogniser.lexicon import FACTS, VECTOR_WIDTH, Floats
from spanmask.detect.recogniser.network import OPS, Batch, Reading, softmax
from spanmask.detect.recogniser.pipeline import EntityFinder
from spanmask.detect.recogniser.tokens import Indices, Tokens, tokenise
from training.labels import RIGHT_TAGS, WEIGHTS, Example, text_of
from training.lexicon import build_alphabet, gather_knowledge

log = logging.getLogger(__name__)

BATCH_CHARACTERS = 12_000
LEARNING_RATE = 3e-3
WARM_UP_STEPS = 100
WEIGHT_DECAY = 0.15
# A personal token that the scout passes over is lost; a false alarm costs only time.
SCOUT_MISS_COST = 4.0
_LISTS = slice(VECTOR_WIDTH + FACTS.index("given_name"), None)
_FREQUENCIES = slice(VECTOR_WIDTH + FACTS.index("english"), _LISTS.start)


def fit(finder: EntityFinder, take: Callable[[int], list[Example]], steps: int, seed: int) -> None:
    """Give `finder` its alphabet, its lexicon and a trained network."""
    fix_random_seed(seed)
    random = np.random.default_rng(seed)
    finder.alphabet = build_alphabet()
    knowledge = gather_knowledge(finder.alphabet)
    finder.network.initialize()
    projection: Any = Linear(VECTOR_WIDTH, knowledge.vectors.shape[1]).initialize()
    projection.ops = OPS
    optimizer = Adam(LEARNING_RATE, beta2=0.98, use_averages=False)
    optimizer.L2 = WEIGHT_DECAY
    losses = []
    for step in range(1, steps + 1):
        examples = take(BATCH_CHARACTERS)
        tokens = tokenise([text_of(example) for example in examples], finder.alphabet)
        right, weights = _targets(examples, tokens)

        lexical = knowledge.lexicon.describe(tokens.features)
        vectors = knowledge.vectors[knowledge.lexicon.rows(tokens.features)]
        _forget(tokens, lexical, vectors, random)
        lexical[:, :VECTOR_WIDTH], backprop_vectors = projection.begin_update(vectors)
        reading, backprop = finder.network.begin_update(Batch(tokens, lexical, personal=~right[:, 0]))
        gradient, loss = _gradient(reading, right, weights)
        d_lexical: Any = backprop(gradient)
        backprop_vectors(np.ascontiguousarray(d_lexical[:, :VECTOR_WIDTH]))

        optimizer.learn_rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1 - (step - 1) / steps)
        projection.set_grad("b", OPS.alloc1f(VECTOR_WIDTH))  # unknown words keep a vector of zeros
        projection.finish_update(optimizer)
        finder.network.finish_update(optimizer)
        losses.append(loss)
        if step % 500 == 0:
            log.info("step %d of %d: loss %.4f", step, steps, np.mean(losses[-500:]))
    finder.lexicon = knowledge.shortened(projection.get_param("W"))


def _targets(examples: list[Example], tokens: Tokens) -> tuple[Any, Floats]:
    """For each token the tags that are right, and how much it counts."""
    pieces = [piece for example in examples for piece in example]
    ends = np.cumsum([len(text) for text, _ in pieces])
    origins = np.cumsum([0] + [len(text_of(example)) for example in examples])
    piece: Indices = ends.searchsorted(origins[tokens.text] + tokens.start, "right")
    labels = np.array([label.value - 1 for _, label in pieces])[piece]
    is_first = np.diff(piece, prepend=-1) > 0
    return RIGHT_TAGS[labels, is_first.astype(np.intp)], WEIGHTS[labels]


def _forget(tokens: Tokens, lexical: Floats, vectors: Floats, random: np.random.Generator) -> None:
    """Hide some of what is known: real names are often in no list, while generated ones always are."""
    count = len(lexical)
    is_rare = lexical[:, _FREQUENCIES].max(axis=1) < 1.8
    unknown = random.random(count) < np.where(is_rare, 0.15, 0.02)
    lexical[unknown] = vectors[unknown] = 0
    lexical[random.random(count) < np.where(is_rare, 0.3, 0.1), _LISTS] = 0
    vectors *= (random.random(vectors.shape, np.float32) > 0.25) / np.float32(0.75)
    affixes = tokens.features[:, 3:]
    affixes *= random.random(affixes.shape) > 0.35


def _gradient(reading: Reading, right: Any, weights: Floats) -> tuple[Reading, float]:
    """Cross-entropy against the set of right tags, for the tagger and the scout."""
    personal, plain = ~right[:, 0], ~right[:, 1:].any(axis=1)
    alarm = 1 / (1 + np.exp(-reading.odds[:, 0].clip(-30, 30)))
    d_odds = weights * (plain * alarm - personal * np.float32(SCOUT_MISS_COST) * (1 - alarm))

    probabilities = softmax(reading.scores)
    wanted = (probabilities + 1e-20) * right[reading.read]
    likelihood = wanted.sum(axis=1, keepdims=True)
    read_weights = weights[reading.read, None]
    d_scores = (probabilities - wanted / likelihood) * read_weights
    loss = -float((np.log(likelihood) * read_weights).sum()) / len(right)
    return Reading(d_odds[:, None] / len(right) / 4, reading.read, d_scores / len(right)), loss
