"""Limits on a whole job, wherever its pods go: its Volcano queue's share, and its namespace's ResourceQuota."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from allocator.kube.board import Board
from allocator.kube.filters import overbooked
from allocator.kube.tally import Tally
from allocator.model.cluster import Queue
from allocator.model.node import Node
from allocator.model.reason import Cause, Code, Reason
from allocator.model.resources import CPU, MEMORY, NOTHING, PODS, Resources, in_units, total
from allocator.model.spec import PodSpec
from allocator.model.usage import Usage
from allocator.model.words import gettext_noop as _

NO_QUEUE = Code("queue-missing", _("The queue {queue} does not exist."), _("no such queue"), Cause.MISMATCH)
QUEUE_CLOSED = Code("queue-closed", _("The queue {queue} is {state}."), _("queue not open"), Cause.QUOTA)
OVER_CAPABILITY = Code(
    "queue-capability",
    _("The queue {queue} may use {limit} of {resource}, and with this job it would use {wanted}."),
    _("queue at its capability"),
    Cause.QUOTA,
)
OVER_SHARE = Code(
    "queue-share",
    _("The queue {queue} has a share of {limit} of {resource} by its weight, and with this job it would use {wanted}."),
    _("queue at its share"),
    Cause.QUOTA,
)
OVER_TOTAL = Code(
    "queue-total",
    _(
        "The Ready nodes have {limit} of {resource}, and the queue {queue} would use {wanted}, "
        "as its pods on the other nodes still count."
    ),
    _("queue larger than the cluster"),
    Cause.BUSY,
)
OVER_QUOTA = Code(
    "namespace-quota",
    _("The ResourceQuota {quota} allows {limit} of {resource}, and with this job {namespace} would use {wanted}."),
    _("namespace at its quota"),
    Cause.QUOTA,
)

CLUSTER = ""  # stands for the cluster's total among the queues, whose names are never empty
SLACK = 1e-4  # Volcano's tolerance in comparing shares


class Cap(Struct, frozen=True):
    """One limit on one resource."""

    resource: str
    used: float
    limit: float
    code: Code
    about: tuple[tuple[str, str], ...]

    @property
    def spare(self) -> int:
        return max(int(self.limit + SLACK - self.used), 0)

    def refuse(self, more: int) -> Reason | None:
        if more <= self.spare:
            return None
        unit = self.resource.removeprefix("requests.").removeprefix("limits.")
        limit, wanted = in_units(unit, int(self.limit + SLACK)), in_units(unit, self.used + more)
        return self.code(resource=self.resource, limit=limit, wanted=wanted, **dict(self.about))


def capability_of(queue: Queue, resource: str) -> float:
    """CPU and memory are unlimited unless named. Once any other resource is named, all the rest are capped at 0."""
    if resource in (CPU, MEMORY):
        return queue.capability[resource] or float("inf")
    return queue.capability[resource] if queue.capability.keys() - {CPU, MEMORY} else float("inf")


def deal(amount: float, wants: Mapping[str, float], weights: Mapping[str, int]) -> dict[str, float]:
    """Share out by weight. What a queue cannot use is dealt again."""
    shares, weight = {}, sum(weights.values())
    for name in sorted(wants, key=lambda name: wants[name] / weights[name]):
        shares[name] = min(wants[name], amount * weights[name] / weight)
        amount, weight = amount - shares[name], weight - weights[name]
    return shares


class Queues:
    """Volcano's proportion plugin."""

    def __init__(self, board: Board) -> None:
        self.cluster = board.start
        self.tally = Tally(board, lambda node: (node.usage, node.allocatable, node.ready), self._amounts)
        self.pending: defaultdict[str, Resources] = defaultdict(lambda: NOTHING)
        for pod in self.cluster.unbound:
            if pod.queue and not pod.finished and not pod.terminating:
                self.pending[pod.queue] += pod.spec.requests

    def closed(self, name: str) -> Reason | None:
        """Where the cluster shows no queue at all, they were not read. Volcano makes the default one itself."""
        queue = self.cluster.queues.get(name)
        if queue is None:
            return NO_QUEUE(queue=name) if self.cluster.queues and name != "default" else None
        return QUEUE_CLOSED(queue=name, state=queue.state) if queue.state != "Open" else None

    def admit(self, name: str, request: Resources, counts: Callable[[str], bool]) -> Reason | None:
        """Every resource that the queue uses is tested, not only the job's."""
        totals = self.tally.current()
        used = [resource for (queue, resource), amount in totals.items() if queue == name and amount]
        for resource in filter(counts, dict.fromkeys([*request, *used])):
            cap = self._cap(name, resource, float("inf"))
            if cap.used + request[resource] > cap.limit:
                return Cap(resource, 0, cap.limit, cap.code, cap.about).refuse(int(cap.used) + request[resource])
        return None

    def caps(self, name: str, demand: Resources) -> list[Cap]:
        totals = self.tally.current()
        names = {name, *self.pending, *(queue for queue, _ in totals if queue != CLUSTER)}
        queues = [self._queue(one) for one in names if one == name or one in self.cluster.queues]
        weights = {queue.name: max(queue.weight, 1) for queue in queues}
        caps = []
        for resource, amount in demand.items():
            wants = {
                queue.name: min(
                    totals[queue.name, resource] + self.pending[queue.name][resource] + amount * (queue.name == name),
                    capability_of(queue, resource),
                )
                for queue in queues
            }
            caps.append(self._cap(name, resource, deal(totals[CLUSTER, resource], wants, weights)[name]))
        return caps

    def _cap(self, name: str, resource: str, share: float) -> Cap:
        totals = self.tally.totals
        limits = [
            (capability_of(self._queue(name), resource), OVER_CAPABILITY),
            (totals[CLUSTER, resource], OVER_TOTAL),
            (share + SLACK / 2, OVER_SHARE),
        ]
        limit, code = min(limits, key=lambda option: option[0])
        return Cap(resource, totals[name, resource], limit, code, (("queue", name),))

    def _queue(self, name: str) -> Queue:
        return self.cluster.queues.get(name) or Queue(name)

    @staticmethod
    def _amounts(state: tuple[Usage, Resources, bool | None]) -> Iterator[tuple[tuple[str, str], int]]:
        usage, allocatable, ready = state
        counted = ready is not False and not overbooked(usage, allocatable)
        for queue, amounts in (*usage.queued, (CLUSTER, allocatable if counted else NOTHING)):
            for resource, amount in amounts.items():
                yield (queue, resource), amount


def quota_charge(spec: PodSpec) -> Resources:
    """A pod's cost under the names that a ResourceQuota uses. HAMi's limits on memory and cores are its own rule."""
    running = total(one.limits for one in spec.containers if one.sidecar or not one.init)
    charge = {f"requests.{resource}": amount for resource, amount in spec.requests.items()}
    for resource in (CPU, MEMORY):
        charge |= {resource: spec.requests[resource], f"limits.{resource}": running[resource]}
    return Resources({**charge, PODS: 1, "count/pods": 1})


class Quotas:
    """Use is added up from the pods, since a quota's own status does not follow what-if changes."""

    def __init__(self, board: Board, namespace: str) -> None:
        self.board, self.namespace = board, namespace
        self.quotas = [quota for quota in board.start.quotas.values() if quota.namespace == namespace]

    def caps(self) -> list[Cap]:
        if not self.quotas:
            return []
        used = self._bound.current()
        about = ("namespace", self.namespace)
        return [
            Cap(key, used[key] + self._waiting[key], limit, OVER_QUOTA, (about, ("quota", quota.name)))
            for quota in self.quotas
            for key, limit in quota.hard.items()
        ]

    @cached_property
    def _waiting(self) -> Resources:
        ours = Counter(p.spec for p in self.board.start.unbound if p.namespace == self.namespace and not p.finished)
        return total(quota_charge(spec) * count for spec, count in ours.items())

    @cached_property
    def _bound(self) -> Tally[tuple[PodSpec, ...], str]:
        def specs(node: Node) -> tuple[PodSpec, ...]:
            return tuple(pod.spec for pod in node.pods if pod.namespace == self.namespace and not pod.finished)

        return Tally(self.board, specs, lambda ours: total(map(quota_charge, ours)).items())
