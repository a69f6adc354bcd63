"""The network, in Thinc, for training and serving alike.

Each distinct spelling is encoded once. A narrow scout then reads every token and points out those that
might be personal, and a wide tagger reads only the stretches around them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from thinc.api import Linear, Model, NumpyOps, Relu, chain, glorot_uniform_init

from spanmask.detect.recogniser import lexicon
from spanmask.detect.recogniser.lexicon import Floats
from spanmask.detect.recogniser.tags import TAGS
from spanmask.detect.recogniser.tokens import FEATURES, IDENTIFYING, Indices, Tokens

HASH_ROWS = 1 << 15
HASH_WIDTH = 32
WORD_WIDTH = 160
SCOUT_WIDTH, SCOUT_DILATIONS = 24, (1, 2)
TAGGER_WIDTH, TAGGER_DILATIONS = 96, (1, 2, 4, 1, 2)
# The scout's log-odds above which a token is a candidate, and how many tokens each way are then read.
CANDIDATE_ODDS = -3.0
CONTEXT = 7
DROPOUT = 3 / 16

Layer: TypeAlias = Model[Any, Any]
Backprop: TypeAlias = Callable[[Any], Any]

# NumPy's BLAS is over twice as fast as Thinc's own.
OPS: Any = NumpyOps(use_blis=False)


class Batch(NamedTuple):
    tokens: Tokens
    lexical: Floats  # the lexicon's entry for each distinct spelling
    personal: NDArray[np.bool_] | None = None  # in training: tokens to read whatever the scout says


class Reading(NamedTuple):
    """The network's output, and in training its gradient."""

    odds: Floats  # the scout's, for every token
    read: Indices  # the tokens that the tagger read
    scores: Floats  # for each of those, a logit for each tag


def build_network() -> Model[Batch, Reading]:
    layers = [
        _hash_embedding(),
        Relu(WORD_WIDTH, HASH_WIDTH + lexicon.WIDTH),
        _reader(SCOUT_WIDTH, SCOUT_DILATIONS, 1),
        _reader(TAGGER_WIDTH, TAGGER_DILATIONS, len(TAGS)),
    ]
    network: Model[Batch, Reading] = Model(
        "spanmask_ner", _read_batch, init=_initialise_layers, layers=layers
    )
    for node in network.walk():
        node.ops = OPS
    return network


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=1, keepdims=True)
    return probabilities


def _read_batch(network: Layer, batch: Batch, is_train: bool) -> tuple[Reading, Backprop]:
    embedding, encoder, scout, tagger = network.layers
    tokens = batch.tokens
    # A rare word has no row of its own to learn: it would only borrow some common word's.
    features = tokens.features * (lexicon.is_common(batch.lexical)[:, None] | ~IDENTIFYING)
    hashed, backprop_hashed = embedding(features, is_train)
    words, backprop_words = encoder(np.hstack([hashed, batch.lexical]), is_train)

    odds, backprop_odds = scout((words, tokens.spelling, tokens.position), is_train)
    candidates = odds[:, 0] > CANDIDATE_ODDS
    if batch.personal is not None:
        candidates |= batch.personal
    read = _around(tokens.position, candidates)
    scores, backprop_scores = tagger((words, tokens.spelling[read], tokens.position[read]), is_train)

    def backprop(gradient: Reading) -> Floats:
        d_input: Floats = backprop_words(backprop_odds(gradient.odds) + backprop_scores(gradient.scores))
        backprop_hashed(d_input[:, :HASH_WIDTH])
        return d_input[:, HASH_WIDTH:]

    return Reading(odds, read, scores), backprop


def _initialise_layers(parent: Layer, X: Any = None, Y: Any = None) -> None:
    for layer in parent.layers:
        layer.initialize()


def _around(position: Indices, candidates: NDArray[np.bool_]) -> Indices:
    marks = np.append(position[candidates], np.iinfo(np.intp).max)
    return np.flatnonzero(marks[marks.searchsorted(position - CONTEXT)] <= position + CONTEXT)


def _hash_embedding() -> Layer:
    """The sum of one learned row for each of a spelling's features."""

    def initialise(layer: Layer, X: Any = None, Y: Any = None) -> None:
        layer.set_param("E", OPS.asarray2f(np.random.normal(0, 0.03, (HASH_ROWS, HASH_WIDTH))))

    def forward(layer: Layer, features: Any, is_train: bool) -> tuple[Floats, Backprop]:
        table: Any = layer.get_param("E")
        rows = (features.T % HASH_ROWS).astype(np.intp)

        def backprop(d_output: Floats) -> None:
            layer.inc_grad("E", _sum_by_row(np.tile(d_output, (FEATURES, 1)), rows.ravel(), HASH_ROWS))

        return table.take(rows, axis=0).sum(axis=0), backprop

    return Model("hash_embedding", forward, init=initialise, params={"E": None})


def _reader(width: int, dilations: tuple[int, ...], outputs: int) -> Layer:
    """From encoded spellings to scores for each token in its context."""

    def forward(layer: Layer, inputs: Any, is_train: bool) -> tuple[Floats, Backprop]:
        words, spelling, position = inputs
        narrow, convolutions, score = layer.layers
        narrowed, backprop_narrowed = narrow(words, is_train)
        (states, _), backprop_states = convolutions((narrowed.take(spelling, axis=0), position), is_train)
        scores, backprop_scores = score(states, is_train)

        def backprop(d_scores: Floats) -> Any:
            d_tokens = backprop_states(backprop_scores(d_scores))
            return backprop_narrowed(_sum_by_row(d_tokens, spelling, len(words)))

        return scores, backprop

    convolutions: Layer = chain(*(_convolution(width, dilation) for dilation in dilations))
    layers = [Linear(width, WORD_WIDTH), convolutions, Linear(outputs, width)]
    return Model("reader", forward, init=_initialise_layers, layers=layers)


def _convolution(width: int, dilation: int) -> Layer:
    """A residual layer over each token and the two that are `dilation` away, in the same stretch."""

    def initialise(layer: Layer, X: Any = None, Y: Any = None) -> None:
        layer.set_param("W", glorot_uniform_init(OPS, (3 * width, width)))
        layer.set_param("b", OPS.alloc1f(width))

    def forward(layer: Layer, inputs: Any, is_train: bool) -> tuple[Any, Backprop]:
        states, position = inputs
        weights: Any = layer.get_param("W")
        neighbours = _neighbours(position, dilation)
        scale = 1 / np.sqrt(np.einsum("ij,ij->i", states, states) / width + 1e-5)[:, None]
        windows = _windows(states, scale, neighbours)
        change = windows @ weights
        change += layer.get_param("b")
        np.maximum(change, 0, out=change)
        if is_train:
            # Random bytes: Thinc's own dropout mask would cost as much as the layer.
            noise = np.frombuffer(np.random.bytes(change.size), np.uint8).reshape(change.shape)
            change *= (noise >= int(256 * DROPOUT)) * np.float32(1 / (1 - DROPOUT))

        def backprop(d_output: Floats) -> Any:
            d_change = d_output * ((change > 0) * np.float32(1 / (1 - DROPOUT)))
            layer.inc_grad("W", windows.T @ d_change)
            layer.inc_grad("b", d_change.sum(axis=0))
            # Being neighbours is mutual, so the gradient is the same convolution, mirrored.
            mirrored = weights.reshape(3, width, width)[::-1].transpose(0, 2, 1).reshape(-1, width)
            d_scaled = _windows(d_change, 1, neighbours) @ mirrored
            along = np.einsum("ij,ij->i", d_scaled, states)[:, None] * scale**2 / width
            return d_output + (d_scaled - states * along) * scale

        return (states + change, position), backprop

    return Model("convolution", forward, init=initialise, params={"W": None, "b": None})


def _neighbours(position: Indices, distance: int) -> Indices:
    """For each token the one before, itself and the one after; -1 where there is none."""
    neighbours = np.full((len(position), 3), -1)
    neighbours[:, 1] = np.arange(len(position))
    left = np.flatnonzero(position[distance:] - position[:-distance] == distance)
    neighbours[left + distance, 0] = left
    neighbours[left, 2] = left + distance
    return neighbours


def _windows(states: Floats, scale: Floats | int, neighbours: Indices) -> Floats:
    count, width = states.shape
    padded = np.empty((count + 1, width), np.float32)
    np.multiply(states, scale, out=padded[:-1])
    padded[-1] = 0
    return padded.take(neighbours, axis=0).reshape(count, 3 * width)


def _sum_by_row(values: Floats, rows: Indices, count: int) -> Any:
    sums = OPS.alloc2f(count, values.shape[1])
    OPS.scatter_add(sums, rows.astype(np.int32), np.ascontiguousarray(values))
    return sums
