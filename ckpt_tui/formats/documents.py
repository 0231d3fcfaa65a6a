"""Saved YAML and JSON, as people really save it."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ckpt_tui.formats.config import flatten, iter_legacy_options, read_deployment, read_options
from ckpt_tui.model.config import Deployment, FlinkConfig
from ckpt_tui.model.errors import FormatError

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 100
MAX_ALIASED_CHARS = 1_000_000

# The base loader keeps every scalar as text: YAML 1.1 would turn a job id of zeros into 0.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# Where a document starts, below a pasted prompt or a warning from kubectl.
_START = re.compile(r"""^(?:[ \t]*[{\[]\s*["{\]}]|---|[ \t]*"?[\w.-]+"?:(?:\s|$))""", re.MULTILINE)
_PROMPT = r"(?:\(\S+\) )?(?:\S*[$%]|[\w.-]+@[\w.-]+:\S*#|\[\S+@[^]\n]*\][$#])|(?:PS |[A-Z]:\\).*>"
_PASTED_NOISE = re.compile(rf"^(?:```.*|Warning: .*|(?:{_PROMPT})(?: .*)?)$", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# A key with no value, and then one that is indented further.
_NESTED = re.compile(r"^[\w.-]+: *(?:#.*)?\n(?: *(?:#.*)?\n)*+[ \t]+[\w.-]+:", re.MULTILINE)
_NULLS = ("null", "Null", "NULL", "~")

_Pair = tuple[yaml.Node, Any]  # a key, and its value


@dataclass(frozen=True)
class Documents:
    config_maps: tuple[dict[str, Any], ...] = ()
    deployments: tuple[Deployment, ...] = ()


def decode_documents(data: bytes, name: str) -> Documents:
    """ConfigMaps, FlinkDeployments, or one Flink config. `name` tells the two configs apart."""
    if len(data) > MAX_BYTES:
        raise FormatError(f"It is larger than the limit of {MAX_BYTES >> 20} MiB")
    text = _decode_text(data)
    if not re.search(r"""\bkind["']?\s*:\s*["']?(\w*List|ConfigMap|FlinkDeployment)\b""", text):
        if (config := decode_config(text, name)) == FlinkConfig():
            raise FormatError(
                "It holds no ConfigMap, FlinkDeployment or Flink option",
                "Save one with: kubectl get configmap -l app=CLUSTER -o yaml",
            )
        return Documents(deployments=(Deployment(config),))
    resources = [resource for tree in _load(text, _as_kubectl) for resource in _resources(tree)]
    return Documents(
        tuple(r for r in resources if r.get("kind", "ConfigMap") == "ConfigMap"),
        tuple(read_deployment(r) for r in resources if r.get("kind") == "FlinkDeployment"),
    )


def decode_config(text: str, name: str) -> FlinkConfig:
    """Under any name but Flink's own two, the text decides between their syntaxes."""
    name = re.split(r"[/\\]", name)[-1].lower()
    legacy = read_options(dict(iter_legacy_options(text)))
    if re.search("flink-conf(?!ig)", name):
        return legacy
    try:
        trees = [tree for tree in _load(text, _as_flink) if tree]
        if len(trees) > 1:
            raise FormatError(
                f"It holds {len(trees)} documents, and Flink reads a config of only one",
                "Save each in a file of its own.",
            )
    except FormatError:
        if name == "config.yaml" or _NESTED.search(text):  # the old syntax has no nesting
            raise
        return legacy
    return read_options(flatten(trees[0])) if trees and isinstance(trees[0], dict) else legacy


def _decode_text(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"  # as PowerShell's ">" writes
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8"
    # Only ASCII matters here, so a comment in another encoding does no harm.
    text = data.decode(encoding, "replace").replace("\ufeff", "").rstrip("\x1a\0")
    return _COLOURS.sub("", text).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


def _load(text: str, build: Callable[[yaml.Node], list[Any]]) -> list[Any]:
    text = _PASTED_NOISE.sub("", text)
    if start := _START.search(text):
        text = "\n" * text.count("\n", 0, start.start()) + text[start.start() :]
    try:
        if text.lstrip().startswith(("{", "[")):
            return list(_iter_json(text))
        _check_limits(text)
        return [tree for root in yaml.compose_all(text, _Loader) for tree in build(root)]
    except json.JSONDecodeError as error:
        cause = f"Line {error.lineno} is not valid JSON ({error.msg})"
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line and so could show a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabbed = re.match(r" *\t", "".join(text.split("\n", line)[line - 1 : line]))
        problem = "it is indented with a tab" if tabbed else error.problem
        cause = f"Line {line} is not valid YAML ({problem})"
    except (yaml.YAMLError, ValueError):
        cause = "It is neither YAML nor JSON"
    except RecursionError:
        cause = f"It is nested deeper than the limit of {MAX_DEPTH}"
    raise FormatError(cause, "Check that it was saved whole.")


def _check_limits(text: str) -> None:
    """libyaml's composer recurses in C, where too deep a document would end the process.

    And aliases can make a small file endless.
    """
    opened: list[tuple[str | None, int]] = []  # each collection's anchor, and the size before it
    anchored: dict[str | None, int] = {}
    size = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            anchored[event.anchor] = MAX_ALIASED_CHARS + 1  # used inside itself, it has no end
            size += 1
            if len(opened) > MAX_DEPTH:
                raise RecursionError
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
            aliased += anchored.get(event.anchor, 0)
            if aliased > MAX_ALIASED_CHARS:
                raise FormatError(
                    f"Its aliases expand past the limit of {MAX_ALIASED_CHARS:,} characters"
                )


def _as_flink(root: yaml.Node) -> list[Any]:
    return [_build(root, _unique)]


def _as_kubectl(root: yaml.Node) -> list[Any]:
    """`kubectl get -o yaml >> FILE` writes no "---", so its first key starts each document."""
    if not isinstance(root, yaml.MappingNode):
        return [_build(root, _merged)]
    documents: list[list[_Pair]] = []
    for key, value in root.value:
        if not documents or key.value == root.value[0][0].value:
            documents.append([])
        documents[-1].append((key, _build(value, _merged)))
    return [_unique(pairs) for pairs in documents]


def _build(node: yaml.Node, mapping: Callable[[list[_Pair]], dict[str, Any]]) -> Any:
    if isinstance(node, yaml.MappingNode):
        return mapping([(key, _build(value, mapping)) for key, value in node.value])
    if isinstance(node, yaml.SequenceNode):
        return [_build(item, mapping) for item in node.value]
    return None if node.value in _NULLS and not getattr(node, "style", None) else node.value


def _unique(pairs: list[_Pair]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if (name := _name(key)) in found:
            line = key.start_mark.line + 1
            raise FormatError(f"Line {line} repeats the key '{name[:100]}'", "Keep only one.")
        found[name] = value
    return found


def _merged(pairs: list[_Pair]) -> dict[str, Any]:
    """Unlike Flink, Kubernetes' tools let the last duplicate win, and fill gaps from "<<"."""
    found = {_name(key): value for key, value in pairs}
    defaults = found.pop("<<", [])
    for each in defaults if isinstance(defaults, list) else [defaults]:
        found = each | found if isinstance(each, dict) else found
    return found


def _name(key: yaml.Node) -> str:
    if not isinstance(key.value, str):  # "{{ x }}" is a map with a map for its key
        raise FormatError(
            f"Line {key.start_mark.line + 1} has a key that is not text",
            "If it is a template, render it first.",
        )
    return key.value


def _iter_json(text: str) -> Iterator[Any]:
    decoder, at, next_value = json.JSONDecoder(), 0, re.compile(r"\S")
    while found := next_value.search(text, at):
        document, at = decoder.raw_decode(text, found.start())
        yield document


def _resources(document: Any) -> list[dict[str, Any]]:
    # kubectl writes a list's kind after its items.
    if isinstance(document, dict) and document.keys() == {"apiVersion", "items"}:
        raise FormatError("Its list is cut off", "Check that it was saved whole.")
    items = document.get("items", [document]) if isinstance(document, dict) else document
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
