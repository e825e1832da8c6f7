"""A cluster's working copy, on which pods are bound one after another."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from allocator.model.cluster import Cluster
from allocator.model.node import Node
from allocator.model.pod import Pod
from allocator.model.workload import PodGroup


class Board:
    """Every change is logged, so whoever keeps a conclusion about the nodes looks again only at those that changed."""

    def __init__(self, cluster: Cluster) -> None:
        self.start = cluster
        self.nodes = dict(cluster.nodes)
        self.groups: dict[str, PodGroup] = dict(cluster.groups)
        self.log: list[str] = []
        self.repelling = any(node.usage.repels for node in cluster.nodes.values())  # some pod has had anti-affinity

    def put(self, node: Node) -> None:
        self.nodes[node.name] = node
        self.log.append(node.name)
        self.repelling |= node.usage.repels

    def changed_since(self, mark: int) -> Collection[str]:
        """`mark` is the log's length at the last look."""
        return dict.fromkeys(self.log[mark:])

    def release(self, pods: Iterable[Pod]) -> None:
        """End these pods, and their PodGroups with them."""
        keys: dict[str, set[str]] = {}
        for pod in pods:
            keys.setdefault(pod.node or "", set()).add(pod.key)
            self.groups.pop(f"{pod.namespace}/{pod.group}", None)
        for name, leaving in keys.items():
            self.put(self.nodes[name].release(leaving))

    def cluster(self) -> Cluster:
        return replace(self.start, nodes=dict(self.nodes), groups=dict(self.groups)) if self.log else self.start
