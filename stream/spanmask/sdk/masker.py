"""The engine, made safe for an application's threads and forks."""

import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from spanmask.detect.entities import Recogniser
from spanmask.detect.known import Lesson
from spanmask.detect.pool import open_recogniser
from spanmask.formats.document import KEY_ID_STAMP, POLICY_STAMP
from spanmask.formats.json_records import document_of
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import FixedKey, Key, KeySource
from spanmask.pseudonyms.scopes import SCOPE_STAMP, Scope
from spanmask.pseudonyms.sources import KeySettings, open_keys
from spanmask.sdk.entries import Entries, Entry, Tree, plain
from spanmask.sdk.recognising import ORIGINALS, AfterFirstPass


class Masker:
    """Gives the placeholders that the stage would. Threads and processors may share one.

    `key` is the key's bytes, or the `key` section of a configuration; by default SPANMASK_KEY or
    SPANMASK_KEY_FILE holds it. With `workers`, the recogniser runs in that many other processes.
    A bad policy, key or model raises here, so that it stops the application's start and not its spans.
    """

    def __init__(
        self,
        policy: str | Path = "default",
        *,
        key: bytes | KeySettings | None = None,
        scope: Scope | None = None,
        recogniser: bool = True,
        workers: int = 0,
    ) -> None:
        if not isinstance(key, bytes | KeySettings | None):
            raise TypeError("`key` takes bytes or KeySettings; for hex digits, use bytes.fromhex")
        rules = load_policy(policy)
        keys: KeySource = FixedKey(Key(key)) if isinstance(key, bytes) else open_keys(key or KeySettings())
        keys.key_at(time.time(), None)  # a key service is then not called on a request's thread
        self._keys = keys
        self.scope = scope = scope or Scope()

        def thorough() -> Engine:
            if not (recogniser and rules.recogniser.enabled):
                return Engine(rules, keys, None, scope)
            opened = open_recogniser(rules.recogniser, workers)
            engine = Engine(rules, keys, AfterFirstPass(opened, rules.kinds.values()), scope)
            # Not at exit, when the processors' last flush still needs it. Workers end with their parent.
            weakref.finalize(engine, _close_own, opened, os.getpid()).atexit = False
            opened.wait_ready()
            return engine

        # Two engines that share nothing, so that the calling thread never waits for the export thread.
        self._quick = _Guarded(lambda: Engine(rules, keys, None, scope))
        self._thorough = _Guarded(thorough)

    @overload
    def mask(self, value: str) -> str: ...
    @overload
    def mask(self, value: Mapping[Any, Any]) -> dict[str, Any]: ...
    def mask(self, value: str | Mapping[Any, Any]) -> str | dict[str, Any]:
        """A masked copy of a text or a dict, by fields, patterns and the recogniser."""
        if isinstance(value, str):
            return str(self.mask({"prompt": value}).get("prompt", ""))
        masked = self.mask_span(value)
        for holder in masked, masked.get("attributes"):
            for stamp in (KEY_ID_STAMP, POLICY_STAMP, SCOPE_STAMP) if isinstance(holder, dict) else ():
                holder.pop(stamp, None)  # type: ignore[union-attr]
        return masked

    def mask_span(self, span: Mapping[Any, Any]) -> dict[str, Any]:
        """As `mask`, for a JSON span or OTLP request: it is stamped, so the stage keeps its placeholders."""
        if not isinstance(span, Mapping):
            raise TypeError(f"cannot mask a {type(span).__name__}: put it in a dict")
        document = document_of(plain(span))
        self._thorough.use(lambda engine: engine.mask([document]))
        return dict(document.tidy())

    def first_pass(self, entry: Entry) -> None:
        """For the processors: masks fields and patterns in place."""
        document = Entries([entry], (), self.scope.tenant_attribute)
        entry.lessons = self._quick.use(lambda engine: engine.mask_certain(document))
        document.tidy()

    def second_pass(self, entries: Sequence[Entry], resources: Sequence[Tree]) -> None:
        """For the processors: masks all that is left, with or without a first pass."""
        document = Entries(entries, resources, self.scope.tenant_attribute)
        earlier = ORIGINALS.set(self._originals(document))
        try:
            self._thorough.use(lambda engine: engine.mask([document]))
        finally:
            ORIGINALS.reset(earlier)
        document.tidy()

    def _originals(self, document: Entries) -> dict[str, str]:
        lessons: dict[Key, set[Lesson]] = defaultdict(set)
        for item in document.items:
            if item.lessons:
                key = self._keys.key_at(item.start_nanos / 1e9 or None, None)
                tenant = item.get(self.scope.tenant_attribute)
                key = self.scope.narrow(key, "" if tenant is None else str(tenant), item.trace_id)
                lessons[key].update(item.lessons)
        # Of several spellings of one value, always the same one.
        return {
            kind.placeholder(key, text): text
            for key, learnt in lessons.items()
            for kind, text in sorted(learnt, key=lambda lesson: lesson[1])
        }


class _Guarded:
    """An engine for one caller at a time. A forked child may have caught it busy, so opens its own."""

    def __init__(self, opener: Callable[[], Engine]) -> None:
        self._opener = opener
        self._engine: Engine | None = opener()
        self._lock, self._is_busy = threading.RLock(), False
        _ALL_GUARDED.add(self)

    def forget(self) -> None:
        self._engine, self._lock, self._is_busy = None, threading.RLock(), False

    def use(self, work: Callable[[Engine], Any]) -> Any:
        with self._lock:
            if self._is_busy:  # a signal handler, a finaliser or a traced key client, on this very thread
                raise RuntimeError("the masker was called from inside itself")
            self._is_busy = True
            try:
                self._engine = self._engine or self._opener()
                return work(self._engine)
            finally:
                self._is_busy = False


_ALL_GUARDED: weakref.WeakSet[_Guarded] = weakref.WeakSet()


def _after_fork() -> None:
    for guarded in _ALL_GUARDED:
        guarded.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _close_own(recogniser: Recogniser, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's workers alone
        recogniser.close()
