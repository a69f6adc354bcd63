"""Seeded support-agent traces with invented people, for the demo, the tests and the benchmarks."""

from spanmask.traffic.encoding import FORMATS, Record, records
from spanmask.traffic.people import Planted
from spanmask.traffic.recording import Conversation, Log, Span
from spanmask.traffic.scripts import conversations, story

__all__ = ["FORMATS", "Conversation", "Log", "Planted", "Record", "Span", "conversations", "records", "story"]
