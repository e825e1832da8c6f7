"""What a change is, and the cluster that a list of them works on."""

from collections.abc import Iterable
from difflib import get_close_matches

from msgspec import Struct

from allocator.model.cluster import Cluster
from allocator.model.errors import InputError
from allocator.model.node import Node
from allocator.model.pod import Pod
from allocator.model.reason import Reason
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from allocator.model.workload import Workload
from allocator.readers.schema import quoted
from allocator.restarts import Restart, Restarter


class Draft:
    """Edits to nodes are gathered, and a run of restarts shares one engine, so that a long list stays quick."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._edited: dict[str, Node] = {}
        self._restarter: Restarter | None = None
        self._restarted: set[str] = set()
        self.restarts: dict[str, Restart] = {}
        self.drained: dict[str, Pod] = {}  # as they were, by key

    @property
    def cluster(self) -> Cluster:
        self._finish_restarts()
        if self._edited:
            self._cluster, self._edited = self._cluster.with_nodes(self._edited.values()), {}
        return self._cluster

    @cluster.setter
    def cluster(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def node(self, name: str) -> Node:
        self._finish_restarts()
        if node := self._edited.get(name) or self._cluster.nodes.get(name):
            return node
        raise absent(_("The cluster has no node {name}."), name, self._cluster.nodes)

    def put(self, node: Node) -> None:
        self._edited[node.name] = node

    def wait(self, pods: Iterable[Pod]) -> None:
        self._cluster = self._cluster.with_waiting(pods)

    def workload(self, key: str) -> Workload:
        if workload := self.cluster.workload(key):
            return workload
        raise absent(_("The cluster has no job {name}."), key, (one.key for one in self.cluster.workloads()))

    def restart(self, key: str, cause: Reason) -> None:
        workload = self._cluster.workload(key) if self._restarter and key not in self._restarted else None
        if workload is None or self._restarter is None or workload.pending:
            workload = self.workload(key)
            self._restarter = Restarter(self.cluster, [pod for pod in workload.pods if not pod.node])
        pods = [pod for pod in workload.pods if pod.phase != "Succeeded"]
        if not any(pod.spec.npus for pod in pods):
            raise InputError(say(_("The job {name} has no NPU pods to restart."), name=quoted(key)))
        self._restarted.add(key)
        self._restarter.remove(pods)
        self.restarts[key] = self._restarter.place(workload, pods, cause)

    def _finish_restarts(self) -> None:
        if self._restarter:
            self._cluster, self._restarter, self._restarted = self._restarter.cluster(), None, set()


class Change(Struct, frozen=True):
    def check(self) -> None:
        """Refuse what is malformed in ways that the fields' types do not tell."""

    def describe(self) -> Reason:
        raise NotImplementedError

    def make(self, draft: Draft) -> None:
        raise NotImplementedError


def absent(template: str, name: str, known: Iterable[str]) -> InputError:
    message = say(template, name=quoted(name))
    guesses = get_close_matches(name[:100], list(known), n=1, cutoff=0.7)
    if guesses:
        message = say(_("{message} Did you mean {guess}?"), message=message, guess=guesses[0])
    return InputError(message)
