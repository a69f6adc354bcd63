"""The pipeline in this process, where its key source and engine can be made to fail."""

import json

import pytest

from spanmask.errors import KeyUnavailableError, SpanmaskError
from spanmask.masker import Engine
from spanmask.pseudonyms.keys import FixedKey, Key
from spanmask.stage.cluster import Cluster
from spanmask.stage.config import load_config
from spanmask.stage.lanes import Lanes
from spanmask.stage.pipeline import Pipeline
from spanmask.stage.progress import Partition, Record
from tests.servers.processes import wait_until
from tests.stage.harness import EMAIL, KEY, numbers, span


class FlakyKey(FixedKey):
    """Unavailable at the given calls."""

    def __init__(self, failing):
        super().__init__(Key(bytes.fromhex(KEY)))
        self.failing, self.calls = failing, 0

    def key_at(self, *times):
        self.calls += 1
        if self.calls in self.failing:
            raise KeyUnavailableError("the KMS is away")
        return self.key


def deliver(deployment, values, keys):
    deployment.configure(deployment.route())
    partition, failures = Partition(deployment.raw, 0), []
    records = [Record(offset, -1, b"user", value, ()) for offset, value in enumerate(values)]
    pipeline = Pipeline(Lanes(load_config(deployment.file), keys), failures.append)
    for chunk in partition.cut(records, len(records)):
        pipeline.submit(chunk)
    wait_until(lambda: failures or partition.delivered == len(records))
    pipeline.close()
    if failures:
        assert partition.delivered == 0
        raise failures[0]
    return deployment.kafka.consume(deployment.masked)


def test_it_waits_for_a_key_and_masks_each_record_once(deployment):
    keys = FlakyKey({2, 6})  # for a span, then for a record's key
    received = deliver(deployment, [span(0), span(1)], keys)
    assert keys.calls > 6
    assert numbers(received) == [0, 1]
    token = keys.key.token(f"email:{EMAIL}", 12)
    assert {json.loads(message.value())["prompt"] for message in received} == {
        f"write to u_{token}@masked.invalid"
    }


@pytest.mark.parametrize("step", ["begin", "finish"])
def test_a_record_that_upsets_the_engine_is_set_aside_alone(deployment, monkeypatch, caplog, step):
    real = getattr(Engine, step)

    def upset(engine, work):
        documents = work if step == "begin" else [document for document, *_ in work.documents]
        result = real(engine, work)
        if any(item.get("upsetting") for document in documents for item in document.items):
            raise ValueError(EMAIL)
        return result

    monkeypatch.setattr(Engine, step, upset)
    first, last = received = deliver(deployment, [span(0), span(1, upsetting=True), span(2)], FlakyKey(()))
    assert numbers(received) == [0, 2]
    assert json.loads(first.value())["prompt"] == json.loads(last.value())["prompt"]
    (letter,) = deployment.letters()
    assert (letter["offset"], letter["reason"]) == (1, "internal_error")
    assert EMAIL not in repr([letter, first.value(), *map(vars, caplog.records)])


def test_nothing_passes_a_dead_letter_that_its_named_topic_cannot_take(deployment, monkeypatch):
    def refuse(*_):
        raise SpanmaskError("cannot create the topic")

    monkeypatch.setattr(Cluster, "create", refuse)
    with pytest.raises(SpanmaskError, match="cannot create"):
        deliver(deployment, [b"poison", span(1)], FlakyKey(()))
