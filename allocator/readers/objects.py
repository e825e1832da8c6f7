"""What identifies a Kubernetes object, and which objects Ringside reads."""

from collections.abc import Iterable
from typing import NamedTuple

from allocator.model.errors import InputError
from allocator.model.reason import Json
from allocator.model.words import gettext_noop as _
from allocator.model.words import say

# Other projects have a Node, a Queue or a Job too.
API_GROUPS = {
    "Node": ("",),
    "Namespace": ("",),
    "Queue": ("scheduling.volcano.sh",),
    "Pod": ("",),
    "ConfigMap": ("",),
    "ResourceQuota": ("",),
    "Event": ("", "events.k8s.io"),
    "PodGroup": ("scheduling.volcano.sh",),
    "Job": ("batch.volcano.sh",),
    "AscendJob": ("mindxdl.gitee.com",),
}
CLUSTER_WIDE = ("Node", "Namespace", "Queue")

PART = "ringside/part"  # the field that marks one node's piece of a ClusterD shard


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str
    part: str = ""

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}".rstrip()


def key_of(raw: Json) -> Key | None:
    """None for a kind that says nothing about the cluster."""
    kind, version = raw.get("kind"), raw.get("apiVersion")
    if not isinstance(kind, str) or kind not in API_GROUPS:
        return None
    if str(version).rpartition("/")[0] not in API_GROUPS[kind] if version else kind == "Job":
        return None
    meta = raw.get("metadata")
    if not isinstance(meta, dict):
        meta = {}
    namespace = "" if kind in CLUSTER_WIDE else text_of(meta.get("namespace")) or "default"
    return Key(kind, namespace, text_of(meta.get("name")), text_of(raw.get(PART)))


def kinds_in(dump: Iterable[Json]) -> set[str]:
    """Refuses what a kubectl that failed leaves, or the wrong file, which would pass for an empty cluster."""
    if kinds := {key.kind for key in map(key_of, dump) if key}:
        return kinds
    raise InputError(say(_("The dump holds no nodes, pods or ConfigMaps. Check what kubectl said when it was made.")))


def text_of(value: object) -> str:
    """A name, which YAML may have taken for a number."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    return str(value) if isinstance(value, int | float) else ""
