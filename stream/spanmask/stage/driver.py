"""Faust, made to lose nothing. Every use of a private member of Faust or aiokafka is in this module.

Stock Faust commits an offset once its agent has seen the record. Here an event is a chunk of records,
acknowledgements are off, and the only offset ever committed is `Partition.delivered`.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import IllegalStateError, KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage

from spanmask.errors import SpanmaskError
from spanmask.formats.files import CHUNK_RECORDS
from spanmask.stage.config import Config, pattern_regex
from spanmask.stage.logs import log
from spanmask.stage.metrics import StageMetrics
from spanmask.stage.progress import Chunk, Partition

T = TypeVar("T")

FAUST_LOG = logging.getLogger("faust")  # or the subclasses here would log as spanmask, at its level
BROKER_PATIENCE = 5.0  # for a request that is simply tried again
# The bytes that a fetch waits for, and the milliseconds. A fetch and its chunks cost much the same
# whatever they hold, so while records flow the broker is left to gather some.
FLOWING, IDLE = (128 << 10, 40), (1, 500)


class Source(faust.App):
    """A Faust application whose one agent hands chunks to `take`, in order and without gaps."""

    logger = FAUST_LOG

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
        def server(self) -> Iterable[Any]:
            return [self.app.consumer, self.app.agents, self.app.topics, self.app._fetcher]

    def __init__(
        self,
        config: Config,
        metrics: StageMetrics,
        take: Callable[[Chunk], Awaitable[None]],
        fail: Callable[[BaseException], None],
    ) -> None:
        super().__init__(
            "spanmask",
            loop=asyncio.get_running_loop(),
            broker="kafka://",
            value_serializer="raw",
            stream_buffer_maxsize=2,
            broker_commit_interval=1.0,
            topic_allow_declare=False,
            web_enabled=False,
            env={},  # or variables such as APP_VERSION and BROKER_URL would override Faust's settings
        )
        self.config, self.metrics, self.fail = config, metrics, fail
        self.partitions: dict[TP, Partition] = {}
        self.opening = asyncio.Lock()
        self.assigned: set[TP] | None = None  # None outside the group, and while partitions are let go

        @self.agent(self.topic("raw", acks=False))  # given its real topics on each assignment
        async def mask(stream: faust.StreamT[bytes]) -> None:
            try:
                async for event in stream.events():
                    await self._offer(event.message, take)
            except Exception as error:  # Faust would restart the agent, and carry on past the failed chunk
                fail(error)

    async def _offer(self, event: Any, take: Callable[[Chunk], Awaitable[None]]) -> None:
        partition = event.chunk.partition
        if self.assigned is None or partition.released:
            return
        if event.chunk.start == partition.taken:
            partition.taken = event.chunk.end
            await take(event.chunk)
        else:  # Faust dropped a chunk: the next fetch starts again from the committed offset
            self.partitions.pop(event.tp).released = True

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.finalize()
        self.tables._tables_registered.set()  # type: ignore[attr-defined]
        self.flow_control.resume()
        try:
            await self.start()
            yield
        except KafkaError as error:
            raise explained(error) from None
        finally:
            await self.stop()

    async def let_go(self, drain_seconds: float) -> None:
        """Take no more, wait for what was taken, commit what was delivered, and forget the partitions."""
        self.assigned = None
        deadline = time.monotonic() + drain_seconds
        while time.monotonic() < deadline and any(p.delivered < p.taken for p in self.partitions.values()):
            await asyncio.sleep(0.02)
        for partition in self.partitions.values():
            partition.released = True
        await self.consumer.force_commit()  # type: ignore[attr-defined]
        self.partitions.clear()

    @property
    def failure(self) -> BaseException | None:
        """When one of Faust's services crashes, the others just go quiet."""
        consumer = cast(Consumer, self.consumer)
        services: list[Any] = [self, self.topics, self._fetcher, consumer, consumer._thread]
        return next((service.crash_reason for service in services if service.crash_reason), None)

    def _new_transport(self) -> Any:
        return Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None: ...

    async def on_started(self) -> None: ...  # waits for tables, and there are none

    async def on_stop(self) -> None: ...  # `let_go` has drained


def explained(error: KafkaError) -> SpanmaskError:
    """aiokafka's errors name brokers, groups and topics, and never quote a record."""
    return SpanmaskError(f"cannot read from Kafka: {error}. `spanmask check` looks for the cause")


class Event(ConsumerMessage):
    """The records sit outside `value`, where no repr or log line of Faust's can show them."""

    chunk: Chunk


class LenientBytes(bytearray):
    def __getitem__(self, where: Any) -> Any:
        part = super().__getitem__(where)
        return LenientBytes(part) if isinstance(where, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    def __iter__(self) -> Any:
        self._maybe_uncompress()
        self._buffer: bytearray = LenientBytes(self._buffer)
        return self


class LenientRecords(_MemoryRecordsPy):  # type: ignore[misc]
    """Brokers take a header name that is not UTF-8, and aiokafka's compiled reader cannot get past one."""

    def next_batch(self) -> Any:
        data, batch = self._next_slice, super().next_batch()
        return LenientBatch(data) if data[self.MAGIC_OFFSET] >= 2 else batch


class Thread(stock.AIOKafkaConsumerThread):
    app: Source
    logger = FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        config = self.app.config
        kafka, limits = config.kafka, config.limits
        return AIOKafkaConsumer(
            bootstrap_servers=kafka.brokers,
            client_id="spanmask",
            group_id=config.group,
            security_protocol=kafka.protocol,
            ssl_context=kafka.tls and kafka.tls.context(),
            sasl_mechanism=kafka.sasl.mechanism if kafka.sasl else "PLAIN",
            sasl_plain_username=kafka.sasl and kafka.sasl.username,
            sasl_plain_password=kafka.sasl and kafka.sasl.password.get_secret_value(),
            enable_auto_commit=False,
            auto_offset_reset="none",  # a reset would hide what retention took
            isolation_level="read_committed",
            fetch_max_bytes=2 << 20,
            metadata_max_age_ms=10_000,
            retry_backoff_ms=250,
            max_poll_interval_ms=2**31 - 1,  # leaving the group in a stall would hide the lag
            session_timeout_ms=int(limits.session * 1000),
            heartbeat_interval_ms=int(min(1, limits.session / 4) * 1000),
            rebalance_timeout_ms=int((limits.drain + 2 * BROKER_PATIENCE) * 1000),
            request_timeout_ms=int((limits.drain + 4 * BROKER_PATIENCE) * 1000),
        )

    async def subscribe(self, topics: Iterable[str]) -> None:
        sources = [source for route in self.app.config.routes for source in route.sources]
        wanted: dict[str, Any] = {"topics": sources}
        if any("*" in source for source in sources):
            wanted = {"pattern": f"(?:{'|'.join(map(pattern_regex, sources))})$"}
        await self.call_thread(self._ensure_consumer().subscribe, listener=self._rebalance_listener, **wanted)

    async def on_thread_stop(self) -> None:
        # Leaving the group waits for ever for a broker that is down, and ignores being cancelled.
        await asyncio.wait([asyncio.create_task(super().on_thread_stop())], timeout=BROKER_PATIENCE)

    async def _gather_remaining_tasks(self) -> None:
        if remaining := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in remaining:
                task.cancel()
            await asyncio.wait(remaining, timeout=1)

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None: ...  # prints a traceback


class Consumer(stock.Consumer):
    app: Source
    logger = FAUST_LOG

    def _new_consumer_thread(self) -> Thread:
        return Thread(self, loop=self.loop, beacon=self.beacon)

    @property
    def _client(self) -> AIOKafkaConsumer:
        return self._thread._ensure_consumer()

    async def _in_thread(self, work: Coroutine[Any, Any, T]) -> T:
        # Faust's own `call_thread` has two slots, which a broker that is down would fill.
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop))

    async def _ask(self, request: Coroutine[Any, Any, T]) -> T | None:
        """The answer, or None if the broker is away or the group is changing."""
        try:
            return await asyncio.wait_for(self._in_thread(request), BROKER_PATIENCE)
        except (TimeoutError, KafkaError) as error:
            log(logging.WARNING, "a request to Kafka will be tried again", error=type(error).__name__)
            return None

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.app.let_go(self.app.config.limits.drain)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self.app.let_go(0)
        for channel in self.app.topics:
            channel.topics = sorted({tp.topic for tp in assigned})
        await self.app.topics.on_partitions_assigned(assigned)
        self._set_active_tps(assigned)
        self.app.assigned = assigned
        self.app.rebalancing = False
        log(logging.INFO, "joined the group", partitions=[f"{topic}:{n}" for topic, n in sorted(assigned)])

    async def _wait_next_records(self, timeout: float) -> tuple[Any, None]:
        await self._open_assigned()
        if not self.app.assigned or not self.app.partitions:
            await asyncio.sleep(0.05)
            return None, None
        try:
            return await self._in_thread(self._fetch(dict(self.app.partitions), timeout)), None
        except KafkaError as error:
            raise explained(error) from None

    async def _open_assigned(self) -> None:
        async with self.app.opening:
            assigned = self.app.assigned
            if assigned and (unopened := assigned - self.app.partitions.keys()):
                opened = await self._ask(self._open(unopened))
                if opened and self.app.assigned is assigned:
                    self.app.partitions.update(opened)

    async def _open(self, tps: set[TP]) -> dict[TP, Partition]:
        """Begin each partition at its committed offset or, without one, at its start."""
        client, opened = self._client, {}
        wanted = [TopicPartition(*tp) for tp in tps]
        starts, ends = await asyncio.gather(client.beginning_offsets(wanted), client.end_offsets(wanted))
        for tp, committed in zip(wanted, await asyncio.gather(*map(client.committed, wanted)), strict=True):
            at = starts[tp] if committed is None else committed
            opened[TP(*tp)] = Partition(tp.topic, tp.partition, at, committed, ends[tp])
        return opened

    async def _fetch(self, partitions: dict[TP, Partition], timeout: float) -> dict[TP, list[Chunk]]:
        """A chunk covers all that this call moved a position over, so nothing else may move one."""
        client, fetched = self._client, {}
        assignment = client._subscription.subscription.assignment
        if assignment is None or not partitions.keys() <= assignment.tps:
            return {}
        for tp, partition in partitions.items():
            if assignment.state_value(tp)._position != partition.fetched:  # new, or a fetch was discarded
                client.seek(TopicPartition(*tp), partition.fetched)
        try:
            with client._subscription.fetch_context():
                fetched = await client._fetcher.fetched_records(partitions, timeout, 8 * CHUNK_RECORDS)
        except NoOffsetForPartitionError:  # of a later assignment
            return {}
        except UnicodeDecodeError:  # the next call seeks back to whatever this one lost
            if fetcher.MemoryRecords is not LenientRecords:
                log(logging.WARNING, "a header's name is not UTF-8: reading more slowly until a restart")
                fetcher.MemoryRecords = LenientRecords
            return {}
        except OffsetOutOfRangeError as error:
            with contextlib.suppress(TimeoutError, KafkaError):  # it will be raised again
                await asyncio.wait_for(self._skip_lost(error.args[0], assignment), BROKER_PATIENCE)
        client._fetcher._fetch_min_bytes, client._fetcher._fetch_max_wait_ms = FLOWING if fetched else IDLE
        if not assignment.active:  # these partitions are released, and will be opened anew
            return {}
        chunks = {}
        for tp, partition in partitions.items():
            if tp not in fetched and tp in client._fetcher._records:  # perhaps an error, not yet raised
                continue
            if cut := list(partition.cut(fetched.get(tp, ()), assignment.state_value(tp).position)):
                chunks[tp] = cut
        return chunks

    async def _skip_lost(self, positions: dict[TopicPartition, int], assignment: Any) -> None:
        for tp, start in (await self._client.beginning_offsets(list(positions))).items():
            if not assignment.active:
                raise IllegalStateError
            self._client.seek(tp, start)
            where = {"topic": tp.topic, "partition": tp.partition, "offset": positions[tp]}
            if start > positions[tp]:
                self.app.metrics.lost_offsets.labels(tp.topic).inc(start - positions[tp])
                log(logging.ERROR, "retention deleted unread records", **where, lost=start - positions[tp])
            elif start < positions[tp]:
                log(logging.ERROR, "the partition is shorter than it was: reading it from its start", **where)
                old = self.app.partitions.get(TP(*tp))
                if old:
                    old.released = True
                    self.app.partitions[TP(*tp)] = Partition(tp.topic, tp.partition, start)

    def _to_message(self, tp: TP, record: Chunk) -> ConsumerMessage:
        event = Event(
            *tp, 0, 0, 0, None, None, b"", None, 0, 0, tp, generation_id=self.app.consumer_generation_id
        )
        event.chunk = record
        return event

    async def force_commit(self, *_: Any, **__: Any) -> bool:
        behind = {p: p.delivered for p in self.app.partitions.values() if p.delivered != p.committed}
        if not behind or not await self._ask(self._commit_delivered(behind)):
            return False
        for partition, offset in behind.items():
            partition.committed = offset
        return True

    async def _commit_delivered(self, offsets: dict[Partition, int]) -> bool:
        await self._client.commit({TopicPartition(p.topic, p.number): at for p, at in offsets.items()})
        return True

    @faust.Service.task
    async def _watch(self) -> None:
        """Fetching stops in a stall, so the lag needs the partitions' ends asked for apart."""
        while not self.should_stop:
            await self.sleep(1)
            if self._thread._consumer is None or self.should_stop:
                continue
            try:  # Faust never asks for the group's errors, and would idle for ever after one
                await self._in_thread(self._raise_group_errors())
            except KafkaError as error:
                self.app.fail(explained(error))
            await self._open_assigned()
            if partitions := {
                TopicPartition(*tp): partition for tp, partition in self.app.partitions.items()
            }:
                for tp, end in (await self._ask(self._client.end_offsets(list(partitions))) or {}).items():
                    partitions[tp].see_end(end)

    async def _raise_group_errors(self) -> None:
        if self._client._coordinator:
            self._client._coordinator.check_errors()

    def highwater(self, tp: TP) -> int:  # asked for with each event, for a monitor that nothing reads
        return 0

    async def verify_all_partitions_active(self) -> None: ...  # only logs, and can crash

    def on_buffer_full(self, tp: TP) -> None: ...  # the fetcher blocks on the agent's queue instead

    async def on_stop(self) -> None: ...


class Transport(stock.Transport):
    Consumer = Consumer
