"""`spanmask generate`: agent traffic with invented people, to a file, a topic or an OTLP/HTTP endpoint."""

import signal
import time
import urllib.request
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import click
import orjson
from confluent_kafka import KafkaError, KafkaException, Producer

from spanmask import traffic
from spanmask.errors import SpanmaskError
from spanmask.stage.cluster import QUIET, Cluster, advise, plain_connection
from spanmask.traffic import Conversation, Record

DELIVERY_SECONDS = 30


@click.command()
@click.option(
    "-o", "--output", type=click.File("wb"), help="A file of JSON lines. [default: standard output]"
)
@click.option("--brokers", help="Produce to these Kafka brokers (plain text); needs --topic.")
@click.option("--topic", help="The topic to produce to.")
@click.option("--endpoint", help="Post to this OTLP/HTTP base URL, such as http://localhost:4318.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(list(traffic.FORMATS)),
    help="[default: otlp-json in a file, else otlp-proto]",
)
@click.option(
    "-n",
    "--conversations",
    "count",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="How many conversations, of about 14 spans each; 0 is without end.",
)
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="Spans a second. [default: no limit]")
@click.option("--batch", type=click.IntRange(1), help="Spans in a record. [default: one trace]")
@click.option("--seed", type=int, help="Make the same traffic, ids and times on every run.")
@click.option("--unique", is_flag=True, help="Never repeat a text, so that no cache helps.")
@click.option("--story", type=click.Choice(["good", "bad"]), help="Only the demo's chat; `bad` has the bug.")
@click.option("--planted", type=click.File("wb"), help="List the personal values here, as JSON lines.")
def generate(
    output: IO[bytes] | None,
    brokers: str | None,
    topic: str | None,
    endpoint: str | None,
    format_: str | None,
    count: int,
    rate: float | None,
    batch: int | None,
    seed: int | None,
    unique: bool,
    story: str | None,
    planted: IO[bytes] | None,
) -> None:
    """Make support-agent traces with invented people in them."""
    if sum(map(bool, (output, brokers, endpoint))) > 1:
        raise click.UsageError("choose one of --output, --brokers and --endpoint")
    if bool(brokers) != bool(topic):
        raise click.UsageError("--brokers and --topic go together")
    format_ = format_ or ("otlp-proto" if brokers or endpoint else "otlp-json")
    if "proto" in format_ and not (brokers or endpoint):
        raise click.UsageError("a file holds one JSON record a line: choose a JSON format")
    if endpoint and (format_ == "json" or not endpoint.startswith(("http://", "https://"))):
        raise click.UsageError("--endpoint takes an http:// or https:// URL and an OTLP format")

    if story:
        start = {"start_nanos": time.time_ns()} if seed is None else {}
        chats: Iterable[Conversation] = [traffic.story(bug=story == "bad", **start)]
    elif seed is None:
        chats = traffic.conversations(time.time_ns(), unique=unique, clock=time.time_ns)
    else:
        chats = traffic.conversations(seed, unique=unique)
    chats = islice(chats, count or None)
    records = traffic.records(noting_planted(chats, planted) if planted else chats, format_, batch)
    if rate:
        records = paced(records, rate)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as process 1 in a container too
    if brokers and topic:
        produce(records, brokers, topic)
    elif endpoint:
        post(records, endpoint, format_)
    else:
        output = output or click.get_binary_stream("stdout")
        for record in records:
            output.write(record.value + b"\n")
            output.flush()


def noting_planted(chats: Iterable[Conversation], file: IO[bytes]) -> Iterator[Conversation]:
    for chat in chats:
        file.writelines(orjson.dumps(planted._asdict()) + b"\n" for planted in chat.planted)
        yield chat


def paced(records: Iterable[Record], rate: float) -> Iterator[Record]:
    due = time.monotonic()
    for record in records:
        time.sleep(max(0, due - time.monotonic()))
        yield record
        due += len(record.span_ids) / rate


def produce(records: Iterable[Record], brokers: str, topic: str) -> None:
    def delivered(error: KafkaError | None, _: object) -> None:
        if error:
            raise SpanmaskError(f"could not produce to {topic} at {brokers}: {advise(error)}")

    connection = plain_connection(brokers)
    Cluster(connection).topics()  # says why there is no broker, where the producer would only time out
    producer = Producer(
        {
            **connection.client_settings(),
            **QUIET,
            "enable.idempotence": True,
            "message.timeout.ms": DELIVERY_SECONDS * 1000,
        }
    )
    try:
        for record in records:
            while len(producer) > 10_000:
                producer.poll(0.1)
            producer.produce(topic, record.value, record.key, on_delivery=delivered)
            producer.poll(0)
    except KafkaException as error:
        raise SpanmaskError(f"could not produce to {topic}: {error.args[0].str()}") from None
    producer.flush()


def post(records: Iterable[Record], endpoint: str, format_: str) -> None:
    url = f"{endpoint.rstrip('/')}/v1/{'logs' if format_.endswith('-logs') else 'traces'}"
    headers = {"Content-Type": "application/x-protobuf" if "proto" in format_ else "application/json"}
    for record in records:
        try:
            urllib.request.urlopen(
                urllib.request.Request(url, record.value, headers), timeout=DELIVERY_SECONDS
            ).close()
        except OSError as error:
            raise SpanmaskError(f"could not post to {url}: {error}") from None
