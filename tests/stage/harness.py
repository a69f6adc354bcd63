"""Runs the real command against a real broker."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import uuid
from itertools import islice

import psutil
import yaml
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import Consumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from spanmask import traffic
from spanmask.formats import DECODERS
from tests.servers.processes import Process, fetch, free_port

KEY = bytes(range(32)).hex()
EMAIL = "ada.byron@example.com"
COMMAND = [sys.executable, "-m", "spanmask"]


def spanmask(*arguments, key=KEY, timeout=90):
    environment = {**os.environ, **({"SPANMASK_KEY": key} if key else {})}
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=timeout)


def chats(count, seed=0, **options):
    return list(islice(traffic.conversations(seed, **options), count))


def keyed(records):
    return [{"key": record.key, "value": record.value} for record in records]


def span(number=0, **fields):
    """A plain JSON span."""
    return json.dumps({"span_id": f"{number:016x}", "prompt": f"write to {EMAIL}", **fields}).encode()


def numbers(messages):
    return [int(json.loads(message.value())["span_id"], 16) for message in messages]


def entries(messages, format="otlp-proto"):
    documents = (DECODERS[format](message.value()) for message in messages)
    return [item for document in documents for item in document.items if item.role != "resource"]


def source_of(message):
    topic, partition, offset = dict(message.headers())["spanmask.source"].decode().split(":")
    return topic, int(partition), int(offset)


class Latin1(str):
    """A header name that goes out as bytes that are not UTF-8."""

    def encode(self, *_):
        return super().encode("latin-1")


def produce_batch(kafka, topic, records, partition=0, codec=0):
    """Each record is a key, a value and headers. Only aiokafka's slow writer lets a `Latin1` through."""

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=kafka.brokers, acks="all") as producer:
            batch = producer.create_batch()
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 1 << 20)
            for key, value, headers in records:
                batch.append(timestamp=None, key=key, value=value, headers=headers)
            await (await producer.send_batch(batch, topic, partition=partition))

    asyncio.run(send())


class Instance(Process):
    def __init__(self, arguments, log):
        self.port = free_port()
        super().__init__(
            [*COMMAND, "run", *arguments, "--metrics-port", self.port], log, {"SPANMASK_KEY": KEY}
        )

    def get(self, path):
        return fetch(f"http://127.0.0.1:{self.port}{path}")

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz"), "readiness")
        return self

    def samples(self, name, **labels):
        return [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics") or "")
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        return sum(self.samples(name, **labels))

    @property
    def workers(self):
        return psutil.Process(self.pid).children()


class Deployment(contextlib.ExitStack):
    """Topics, a group and a configuration of its own. Unless asked for, no recogniser."""

    def __init__(self, kafka, folder):
        super().__init__()
        self.kafka, self.folder = kafka, folder
        self.group = f"group-{uuid.uuid4().hex[:8]}"
        self.file = folder / "spanmask.yaml"
        self.dead_letters = f"{self.group}.dead"
        (folder / "patterns.yaml").write_text("recogniser: {enabled: false}\n")
        self.instances = []

    def route(self, partitions=1, raw_config=None, masked_config=None, **settings):
        self.raw = self.kafka.topic("raw", partitions, raw_config)
        self.masked = self.kafka.topic("masked", partitions, masked_config)
        return {"from": self.raw, "to": self.masked, **settings}

    def configure(self, *routes, **settings):
        usual = {"format": "json", "policy": "patterns.yaml", "dead_letters": self.dead_letters}
        document = {
            "kafka": {"brokers": self.kafka.brokers},
            "group": self.group,
            "log_level": "debug",
            "routes": [{k: v for k, v in (usual | route).items() if v is not None} for route in routes],
            **settings,
            "limits": {"session": "4s", **settings.get("limits", {})},
        }
        self.file.write_text(yaml.safe_dump(document))

    def start(self, *options):
        log = self.folder / f"stage-{len(self.instances)}.log"
        self.instances.append(self.enter_context(Instance(["-c", self.file, *options], log)))
        return self.instances[-1]

    def run_to_end(self, status=0):
        result = spanmask("run", "-c", self.file, "--until-end", "--metrics-port", 0)
        assert result.returncode == status, result.stderr
        return result.stderr

    def committed(self, topic=None, partition=0):
        with contextlib.closing(Consumer(self.kafka.client_settings({"group.id": self.group}))) as consumer:
            return consumer.committed([TopicPartition(topic or self.raw, partition)], timeout=60)[0].offset

    def letters(self):
        return [json.loads(message.value()) for message in self.kafka.consume(self.dead_letters)]
