"""How each kind of object is read, and what is kept of it."""

from collections.abc import Callable

from msgspec import Struct

from allocator.model.errors import InputError
from allocator.model.reason import Json
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from allocator.readers.objects import Key, text_of
from allocator.readers.schema import Schema, plain
from allocator.readers.state import configmaps, nodes, pods, remarks, reports, workloads
from allocator.readers.state.records import Records, unreadable
from allocator.readers.state.wire import typed

# The field that stands in a stored object for all that could not be read. Only that keeps its secrets out.
FAILURE = "ringside/unreadable"


class Source(Struct, frozen=True):
    read: Callable[[Key, Json], Records]
    trim: Callable[[Key, Json], Json | None]


def _by(trim: Callable[[Json], Json | None]) -> Callable[[Key, Json], Json | None]:
    return lambda _key, raw: trim(raw)


def _as(schema: type[Schema]) -> Callable[[Key, Json], Json | None]:
    return lambda _key, raw: plain(typed(raw, schema))


SOURCES = {
    "Node": Source(nodes.read_node, _by(nodes.trim_node)),
    "Pod": Source(pods.read_pod, _by(pods.trim_pod)),
    "ConfigMap": Source(configmaps.read_configmap, configmaps.trim_configmap),
    "PodGroup": Source(workloads.read_group, _by(workloads.trim_group)),
    "Queue": Source(workloads.read_queue, _as(workloads.RawQueue)),
    "ResourceQuota": Source(workloads.read_quota, _as(workloads.RawQuota)),
    "Namespace": Source(workloads.read_namespace, _as(workloads.RawNamespace)),
    "Job": Source(workloads.read_declared, _by(workloads.trim_declared)),
    "AscendJob": Source(workloads.read_declared, _by(workloads.trim_declared)),
    "Event": Source(remarks.read_event, _by(remarks.trim_event)),
}


def records_of(key: Key, raw: Json) -> Records:
    """An object that cannot be read becomes a problem on its node."""
    try:
        check(key, raw)
        return SOURCES[key.kind].read(key, raw)
    except InputError as error:
        return unreadable(key, error, node_of(key, raw))


def check(key: Key, raw: Json) -> None:
    if FAILURE in raw:
        raise InputError(text_of(raw[FAILURE]))
    if not key.name:
        raise InputError(say(_("{field} is missing."), field="metadata.name"))


def node_of(key: Key, raw: Json) -> str:
    if key.kind == "Pod" and isinstance(spec := raw.get("spec"), dict):
        return text_of(spec.get("nodeName"))
    for prefix in (reports.DEVICE_INFO, reports.NODE_INFO):
        if key.kind == "ConfigMap" and key.name.startswith(prefix):
            return key.name.removeprefix(prefix)
    return key.name if key.kind == "Node" else ""
