"""Reads a YAML file into a model, and says where and why when it does not fit."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from spanmask.errors import ConfigError

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[str | int]

_VARIABLE = re.compile(r"\$\$|\$\{(\w+)(?::-([^}]*))?\}")


def load_yaml(path: Path, model: type[Model], *, environment: bool = False) -> Model:
    """With `environment`, `${NAME}` and `${NAME:-default}` in values are filled in, and `$$` is `$`."""
    try:
        loader = yaml.CSafeLoader(path.read_bytes())
        root = loader.get_single_node()
        if root is None:
            raise ConfigError(f"{path}: the file is empty")
        for node in _nodes(root, set()):
            if isinstance(node, yaml.MappingNode):
                _refuse_repeated_keys(path, node)
            elif environment and isinstance(node, yaml.ScalarNode):
                node.value = _fill(path, node)
        return model.model_validate(loader.construct_document(root))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: not UTF-8 text") from None
    except ValidationError as error:
        faults = (mistake(path, fault["loc"], _cause(model, fault)) for fault in error.errors())
        raise ConfigError("\n".join(map(str, faults))) from None


def mistake(path: Path, location: Location, cause: str) -> ConfigError:
    """An error that names the file, the line and the setting."""
    node, line = yaml.compose(path.read_bytes(), yaml.CSafeLoader), 0
    for step in location:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
                    break
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    setting = ".".join(map(str, location))
    return ConfigError(f"{path}:{line + 1}: {setting + ': ' if setting else ''}{cause}")


def suggestion(word: str, choices: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), choices, 1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _cause(model: type[BaseModel], fault: Any) -> str:
    if fault["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        sections = [schema, *schema.get("$defs", {}).values()]
        key = str(fault["loc"][-1])
        names = [name for section in sections for name in section.get("properties", ()) if name != key]
        return "unknown key" + suggestion(key, names)
    return str(fault["msg"]).removeprefix("Value error, ")


def _nodes(node: yaml.Node, seen: set[int]) -> Iterator[yaml.Node]:
    if id(node) in seen:
        return
    seen.add(id(node))
    yield node
    if isinstance(node, yaml.CollectionNode):
        for child in node.value:
            yield from _nodes(child[1] if isinstance(child, tuple) else child, seen)


def _refuse_repeated_keys(path: Path, mapping: yaml.MappingNode) -> None:
    # YAML would keep the last, and a rule would be lost without a word.
    seen = set()
    for key, _ in mapping.value:
        if str(key.value) in seen:
            raise ConfigError(f"{path}:{key.start_mark.line + 1}: {key.value}: given twice")
        seen.add(str(key.value))


def _fill(path: Path, node: yaml.ScalarNode) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "$"
        filled = os.environ.get(name) or default
        if filled is None:
            raise ConfigError(f"{path}:{node.start_mark.line + 1}: the variable {name} is not set")
        return filled

    return _VARIABLE.sub(value, node.value)
