"""A file's bytes to Kubernetes objects. The JSON and YAML libraries do the decoding, of a BOM or UTF-16 too."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from msgspec import Struct

from allocator.model.errors import InputError
from allocator.model.progress import CountedProgress
from allocator.model.reason import Json
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from allocator.readers import yamltext
from allocator.readers.schema import quoted, within

MB = 2**20

UNRENDERED = _("This is a Helm template ({found}). Render it first, with `helm template`, and use the output.")
DESCRIBED = _(
    "This is the output of `kubectl describe`, which leaves out much that is needed. "
    "Run `kubectl get` with `-o yaml` or `-o json` instead."
)
TABULATED = _("This is the table that `kubectl get` prints. Run it again with `-o yaml` or `-o json`.")
NOT_FOR_MACHINES = {
    re.compile(r"\s*Name: +\S+\s+(?:Roles|Namespace|Labels):"): DESCRIBED,
    re.compile(r"\s*(?:NAMESPACE +)?NAME {2,}[A-Z]"): TABULATED,
}
# What comes along when YAML is copied from a web page or typed with a Chinese input method, and is hard to see.
SLIPS = {
    re.compile(r"^ *\t", re.MULTILINE): _("YAML is indented with spaces, but there is a tab"),
    re.compile(r"^```", re.MULTILINE): _("remove Markdown's ``` from around it"),
    re.compile(r"^[ -]*(?:[\w./]+:)?[\xa0\u3000]", re.MULTILINE): _("a no-break or wide space stands for a plain one"),
    re.compile(r"^[ -]*[\w./]+\uff1a", re.MULTILINE): _("a wide colon stands for a plain one"),
}
BETWEEN_DOCUMENTS = re.compile(r"(?:\s|\ufeff|^---)*", re.MULTILINE)
TEMPLATE_ACTION = re.compile(r"^[^#\n]*?(\{\{[^\n]{0,60})", re.MULTILINE)


class Limits(Struct, frozen=True):
    size: int
    values: int | None = None  # None: as many as the file has bytes, which only aliases can exceed

    def check_size(self, size: int) -> None:
        if size > self.size:
            limit = f"{self.size // MB // 1024} GB" if self.size >= 1024 * MB else f"{self.size // MB} MB"
            raise InputError(say(_("It is larger than the limit of {limit}."), limit=limit))


MANIFEST = Limits(2 * MB, values=100_000)
DUMP = Limits(2048 * MB)
UPLOAD = Limits(256 * MB)


def parse(data: bytes, name: str, limits: Limits = MANIFEST, progress: CountedProgress | None = None) -> list[Json]:
    """The objects of a JSON or YAML file, with Lists opened. Long YAML reports `progress(done, total)`."""
    with within(name):
        limits.check_size(len(data))
        documents = _load(data, limits.values or max(len(data), 100_000), progress)
        if limits.values:
            check_values(documents, limits.values)
        return list(open_lists(documents))


def open_lists(documents: Iterable[object]) -> Iterator[Json]:
    """Each object in turn, out of any array, `List` or `PodList`. Empty documents are passed over."""
    waiting: list[tuple[object, int]] = [(document, 0) for document in documents][::-1]
    while waiting:
        document, depth = waiting.pop()
        yamltext.check_depth(depth)
        if isinstance(document, list):
            waiting += ((item, depth + 1) for item in reversed(document))
        elif isinstance(document, dict) and _is_list(document):
            waiting.append((_items(document), depth))
        elif isinstance(document, dict):
            yield document
        elif document is not None:
            raise InputError(say(_("Expected a Kubernetes object, but found {found}."), found=quoted(document)))


def check_values(documents: Iterable[object], limit: int) -> None:
    """Hold values that did not come from YAML to the same limits. It goes a level at a time, so it ends on a cycle."""
    level, count, depth = list(documents), 0, 0
    while level:
        count += len(level)
        nests = [
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        ]
        depth += bool(nests)
        yamltext.check_depth(depth)
        yamltext.check_count(count + sum(map(len, nests)), limit)
        level = [value for nest in nests for value in nest]


def _is_list(document: Json) -> bool:
    kind = document.get("kind", "List")
    return isinstance(kind, str) and kind.endswith("List") and "items" in document


def _items(document: Json) -> object:
    """The API's own lists, such as a PodList, leave the kind off their items."""
    items, kind = document["items"], document.get("kind", "List").removesuffix("List")
    if not kind or not isinstance(items, list):
        return items
    shared = {"kind": kind, "apiVersion": document.get("apiVersion")}
    return [shared | item if isinstance(item, dict) else item for item in items]


def _load(data: bytes, most_values: int, progress: CountedProgress | None) -> list[Any]:
    try:
        return _load_json(data)
    except json.JSONDecodeError as error:
        not_json = error
    except UnicodeDecodeError as error:
        problem = _(
            "It is not UTF-8 or UTF-16 text (at byte {at}). Unpack it if it is an archive, or save it as UTF-8."
        )
        raise InputError(say(problem, at=error.start)) from None
    except RecursionError:
        raise yamltext.too_deep() from None
    except ValueError:
        raise InputError(say(_("It holds a number with too many digits."))) from None
    text = not_json.doc
    for pattern, advice in NOT_FOR_MACHINES.items():
        if pattern.match(text[:4096]):
            raise InputError(say(advice))
    if not_json.pos > MANIFEST.size:  # a dump that was cut short; as YAML it would only fail again, slowly
        raise _at_fault(not_json.lineno, not_json.colno, not_json.msg, "JSON")
    try:
        return yamltext.load(data, most_values, progress and (lambda done: progress(done, len(text))))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, so it may reach its own limit first
            raise yamltext.too_deep() from None
        nearby = _nearby(text, error)
        if action := TEMPLATE_ACTION.search(nearby):
            raise InputError(say(UNRENDERED, found=action[1].strip())) from None
        if text[:4096].lstrip().startswith(("{", "[")):
            raise _at_fault(not_json.lineno, not_json.colno, not_json.msg, "JSON") from None
        raise _yaml_fault(error, nearby) from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            say(_("It holds a character that YAML does not allow (at byte {at})."), at=error.position)
        ) from None


def _load_json(data: bytes) -> list[Any]:
    try:
        return [json.loads(data)]
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        text = error.doc
    # Several outputs of kubectl, one after another.
    documents, at, decoder = [], 0, json.JSONDecoder()
    while (gap := BETWEEN_DOCUMENTS.match(text, at)) and gap.end() < len(text):
        document, at = decoder.raw_decode(text, gap.end())
        documents.append(document)
    return documents


def _nearby(text: str, error: yaml.MarkedYAMLError) -> str:
    """The lines around the fault. A `{{` or a tab in a script elsewhere is not the cause."""
    line = error.problem_mark.line if error.problem_mark else 0
    return "\n".join(text.split("\n", line + 2)[max(0, line - 2) : line + 2])[:4096]


def _yaml_fault(error: yaml.MarkedYAMLError, nearby: str) -> InputError:
    mark, cause = error.problem_mark, error.problem or ""
    if slip := next((words for pattern, words in SLIPS.items() if pattern.search(nearby)), None):
        cause = say(slip)
    elif error.context and error.context_mark:
        cause = f"{cause} ({error.context}, line {error.context_mark.line + 1})"
    return _at_fault(mark.line + 1 if mark else 1, mark.column + 1 if mark else 1, cause, "YAML")


def _at_fault(line: int, column: int, cause: str, language: str) -> InputError:
    problem = _("It is not valid {language} at line {line:d}, column {column:d}: {cause}.")
    return InputError(say(problem, language=language, line=line, column=column, cause=cause.removesuffix(" at")))
