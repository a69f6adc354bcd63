"""Faust and aiokafka both discard records at times. Whatever they drop must be read again."""

import asyncio

import pytest

from spanmask.stage import driver
from spanmask.stage.config import load_config
from spanmask.stage.metrics import StageMetrics
from tests.stage.harness import span

RECORDS = 3000


def drop_an_event(monkeypatch, dropped):
    offer = driver.Source._offer

    async def lossy(source, event, take):
        if dropped or not event.chunk.start:
            return await offer(source, event, take)
        return dropped.append(event)

    monkeypatch.setattr(driver.Source, "_offer", lossy)


def drop_a_fetch(monkeypatch, dropped):
    fetch = driver.Consumer._fetch

    async def lossy(consumer, partitions, timeout):
        if not dropped and any(partition.fetched for partition in partitions.values()):
            dropped.extend(await consumer._client.getmany(timeout_ms=30_000, max_records=10))
        return await fetch(consumer, partitions, timeout)

    monkeypatch.setattr(driver.Consumer, "_fetch", lossy)


@pytest.mark.parametrize("sabotage", [drop_an_event, drop_a_fetch])
def test_no_offset_is_passed_over(deployment, kafka, monkeypatch, sabotage):
    deployment.configure(deployment.route())
    kafka.produce(deployment.raw, map(span, range(RECORDS)))
    dropped, offsets, failures = [], [], []
    sabotage(monkeypatch, dropped)

    async def take(chunk):
        offsets.extend(record.offset for record in chunk.records)
        chunk.partition.settle(chunk)

    async def read():
        source = driver.Source(load_config(deployment.file), StageMetrics(), take, failures.append)
        async with source.running(), asyncio.timeout(60):
            while RECORDS - 1 not in offsets and not source.failure:
                await asyncio.sleep(0.1)
            await source.let_go(0)

    asyncio.run(read())
    assert dropped
    assert (failures, deployment.committed()) == ([], RECORDS)
    assert list(dict.fromkeys(offsets)) == list(range(RECORDS))
