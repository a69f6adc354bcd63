import copy
import functools
import re
from concurrent.futures import Future

from spanmask.formats.json_records import document_of
from spanmask.masker import Engine
from spanmask.policy.loading import load_policy
from spanmask.pseudonyms.keys import FixedKey, Key
from spanmask.pseudonyms.kinds import BUILT_IN_KINDS

SECRET = bytes(range(32))
KEY = Key(SECRET)
default_policy = functools.cache(load_policy)


def placeholder(kind, value):
    return BUILT_IN_KINDS[kind].placeholder(KEY, value)


def marked(template):
    """The raw and the masked text of a template that marks values as «kind:value» or «kind:written⇒value»."""
    mark = re.compile(r"«(\w+):(.*?)(?:⇒(.*?))?»", re.DOTALL)
    return mark.sub(r"\2", template), mark.sub(lambda m: placeholder(m[1], m[3] or m[2]), template)


class Masking:
    def __init__(self, policy=None, recogniser=None, **options):
        self.engine = Engine(policy or default_policy(), FixedKey(KEY), recogniser, **options)

    def records(self, *trees):
        documents = [document_of(copy.deepcopy(tree)) for tree in trees]
        self.tally = self.engine.mask(documents)
        return [document.tidy() for document in documents]

    def span(self, span):
        (masked,) = self.records(span)
        stamped = masked.get("attributes", masked)
        del stamped["spanmask.key_id"], stamped["spanmask.policy"]
        return masked

    def attributes(self, attributes, **span):
        return self.span({"attributes": attributes, **span})["attributes"]

    def __call__(self, text, **span):
        return self.attributes({"input.value": text}, **span)["input.value"]


class ScriptedRecogniser:
    """Finds the given names, so that a test of the engine does not depend on a model."""

    def __init__(self, *names, score=0.99):
        self.names, self.score, self.seen = names, score, []

    def submit(self, texts):
        self.seen += texts
        answer = Future()
        answer.set_result([self.entities(text) for text in texts])
        return answer

    def entities(self, text):
        if "poison" in text:
            return None
        return [(*m.span(), "person", self.score) for name in self.names for m in re.finditer(name, text)]
