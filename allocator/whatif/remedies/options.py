"""Which jobs could be moved, and what room their going would make on each node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, combinations, islice

from allocator.kube.attempt import Placer
from allocator.model.cluster import Cluster
from allocator.model.job import Job
from allocator.model.node import Node
from allocator.model.pod import Pod
from allocator.model.resources import NPU_CORE
from allocator.whatif.remedies.cover import Option
from allocator.whatif.remedies.remedy import Cost

STAYING_KINDS = ("Pod", "DaemonSet", "Node")  # nothing makes these again elsewhere
EFFORT = 150_000  # pods looked at, over all the sets of jobs that are tried
SETS_A_NODE = 256
SPARE_OPTIONS = 3  # when the effort runs out, go on until there is so many times the room needed


class Movable:
    """The jobs that an operator can restart: those with a controller, and of no higher priority than the one to fit."""

    def __init__(self, cluster: Cluster, job: Job) -> None:
        by_job: defaultdict[str, list[Pod]] = defaultdict(list)
        classes = {role.spec.priority_class for role in job.roles} - {""}
        priority = max(role.spec.priority for role in job.roles)
        for pod in cluster.pods():
            if pod.spec.priority_class in classes:
                priority = max(priority, pod.spec.priority)  # a manifest names its class, and only a pod the number
            if pod.node and not pod.finished:
                by_job[pod.job].append(pod)
        self.pods = {key: pods for key, pods in by_job.items() if key != job.key and _can_move(pods, priority)}
        self.chips = {key: sum(map(_chips_of, pods)) for key, pods in self.pods.items()}
        # One number that orders by chips interrupted, then by jobs.
        self.prices = {key: chips * (len(self.pods) + 1) + 1 for key, chips in self.chips.items()}

    def on(self, node: Node) -> list[str]:
        jobs = {pod.job for pod in node.live_pods} & self.pods.keys()
        return sorted(jobs, key=lambda key: (self.prices[key], key))

    def cost(self, jobs: Iterable[str]) -> Cost:
        chips = [self.chips[key] for key in jobs]
        return Cost(sum(chips), len(chips))


def _can_move(pods: list[Pod], priority: int) -> bool:
    stays = any(pod.owner.kind in STAYING_KINDS or pod.terminating or pod.spec.priority > priority for pod in pods)
    return not stays and any(pod.spec.npus for pod in pods)


def _chips_of(pod: Pod) -> int:
    if pod.claims or not pod.spec.npus:
        return len({claim.chip for claim in pod.claims})
    return 1 if NPU_CORE in pod.spec.npus else min(pod.spec.npus.values())


class Survey:
    """The room that the job's largest pods lack, and the options on each node. Any move that works covers `need`."""

    def __init__(self, placer: Placer, movable: Movable, nodes: list[Node]) -> None:
        policy, job = placer.policy, placer.policy.job
        self.movable, self.one_a_node = movable, policy.lays_out
        largest = max(placer.roles, key=lambda role: (bool(role.count), sum(role.spec.npus.values())))
        alike = sum(role.count for role in placer.roles if role.demand == largest.demand)
        policy.begin(placer.board)
        self.field = placer.field(largest)
        self.exact = not (self.field.neighbours.has_terms or self.field.neighbours.keys)  # nothing was left out
        self.rooms = {node.name: self._room(node) for node in nodes}
        optional = job.size - policy.gang if policy.volcano else 0
        self.need = alike - optional - sum(self.rooms.values())
        self.effort = EFFORT

        self.options: list[Option] = []
        found = 0
        jobs_on = {node.name: movable.on(node) for node in nodes}
        wanted = SPARE_OPTIONS * (alike if policy.lays_out else max(self.need, 1))
        for node in sorted(nodes, key=lambda node: movable.cost(jobs_on[node.name])):
            if self.effort < 0 and (found >= wanted or self.effort < -EFFORT):
                self.exact = False
                break
            options = self._options(node, jobs_on[node.name])
            found += max((option.gain for option in options), default=0)
            self.options += options

    def _room(self, node: Node) -> int:
        room = self.field.room(node)
        self.exact &= room is not None
        return 1 if room is None or (room and self.one_a_node) else room

    def _options(self, node: Node, jobs: list[str]) -> list[Option]:
        def gain(gone: frozenset[str]) -> int:
            self.effort -= len(node.pods)
            left = node.release({pod.key for pod in node.pods if pod.job in gone})
            return min(self._room(left) - self.rooms[node.name], max(self.need, 1))

        everything = frozenset(jobs)
        most = gain(everything) if jobs else 0
        if most <= 0:
            return []
        required = frozenset(job for job in jobs if len(jobs) == 1 or gain(everything - {job}) <= 0)
        others = [job for job in jobs if job not in required]
        self.exact &= 2 ** len(others) <= SETS_A_NODE
        found: list[Option] = []
        for extra in chain(islice(subsets(others), SETS_A_NODE), [others]):
            gone = required.union(extra)
            known = max((option.gain for option in found if option.jobs <= gone), default=0)
            if gone and known < most and (more := most if gone == everything else gain(gone)) > known:
                found.append(Option(node.name, gone, more))
        return found


def subsets(items: list[str]) -> Iterator[tuple[str, ...]]:
    """Smallest first."""
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))
