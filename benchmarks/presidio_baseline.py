"""Presidio as a careful user would tune it. Runs in an environment of its own: IN.jsonl OUT.jsonl.

Embedded JSON is parsed, each distinct string is analysed once, ids and times are skipped, and noisy entity
types are off. Prints the CPU seconds of start-up and of masking.
"""

import functools
import json
import sys
import time
from pathlib import Path
from typing import Any

import tldextract
from presidio_analyzer import AnalyzerEngine, Pattern, PatternRecognizer

TYPES = "PERSON LOCATION EMAIL_ADDRESS PHONE_NUMBER CREDIT_CARD IBAN_CODE US_SSN IP_ADDRESS REFERENCE"
SKIPPED_KEYS = ("key", "Id", "_id", "UnixNano", "intValue", "schemaUrl", "scope")


def start() -> Any:
    # With its bundled suffix list, so that it stays off the network.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    analyzer = AnalyzerEngine()
    reference = Pattern("reference", r"\b(?:ACCT|ORD)-\d+\b", 0.9)
    analyzer.registry.add_recognizer(PatternRecognizer("REFERENCE", patterns=[reference]))
    analyzer.analyze("Ada Byron lives in London.", "en")
    return analyzer


@functools.cache
def masked_text(text: str) -> str:
    if text.startswith(("{", "[")):
        try:
            return json.dumps(masked(json.loads(text), is_envelope=False))
        except ValueError:
            pass
    limit = len(text)
    for found in sorted(ANALYZER.analyze(text, "en", TYPES.split()), key=lambda found: -found.end):
        if found.end <= limit:
            text, limit = f"{text[: found.start]}<{found.entity_type}>{text[found.end :]}", found.start
    return text


def masked(tree: Any, is_envelope: bool = True) -> Any:
    if isinstance(tree, dict):
        skipped = SKIPPED_KEYS if is_envelope else ()
        return {k: value if k.endswith(skipped) else masked(value, is_envelope) for k, value in tree.items()}
    if isinstance(tree, list):
        return [masked(value, is_envelope) for value in tree]
    return masked_text(tree) if isinstance(tree, str) else tree


if __name__ == "__main__":
    ANALYZER = start()
    started = time.process_time()
    lines = Path(sys.argv[1]).read_bytes().splitlines()
    Path(sys.argv[2]).write_text("\n".join(json.dumps(masked(json.loads(line))) for line in lines))
    print(started, time.process_time() - started)
