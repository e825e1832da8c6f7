"""The one engine behind plans, capacity, remedies and replay."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from allocator.kube.attempt import Attempt, Placer
from allocator.kube.board import Board
from allocator.kube.caveats import caveats
from allocator.kube.limits import Queues
from allocator.kube.preemption import preemption_warnings
from allocator.kube.summary import explain_blocker, summarise
from allocator.model.cluster import Cluster
from allocator.model.job import Job, Role
from allocator.model.plan import Plan, Verdict
from allocator.schedulers.routing import policy_for

REMEMBERED_SHAPES = 256


class Engine:
    """Places one job after another on `board`. Jobs of one shape share what is known about the nodes."""

    def __init__(self, cluster: Cluster) -> None:
        self.board = Board(cluster)
        self._placers: dict[Hashable, Placer | Attempt] = {}

    def place(self, job: Job, explain: bool = False) -> Attempt:
        """Bind the job's pods if it is placed. Its name should be one that no job on the board has."""
        placer = self.placer(job)
        return placer if isinstance(placer, Attempt) else placer.place(job, explain)

    def placer(self, job: Job) -> Placer | Attempt:
        """What places the job, or the verdict on one that is never tried on a node."""
        shape = shape_of(job, self.board.repelling)
        placer = self._placers.pop(shape, None) or self._prepare(job)
        self._placers[shape] = placer
        if len(self._placers) > REMEMBERED_SHAPES:
            del self._placers[next(iter(self._placers))]
        return placer

    def _prepare(self, job: Job) -> Placer | Attempt:
        policy = policy_for(self.board.start, job)
        if reason := policy.unsupported():
            return Attempt(policy, Verdict.UNSUPPORTED, blocker=reason)
        if reason := policy.validate():
            return Attempt(policy, Verdict.INVALID, blocker=reason)
        volcano = self.board.start.settings.volcano
        shares = policy.volcano and (volcano is None or "proportion" in volcano.plugins)
        return Placer(self.board, policy, self._queues if shares else None)

    @cached_property
    def _queues(self) -> Queues:
        return Queues(self.board)


def shape_of(job: Job, repelling: bool) -> Hashable:
    """All that decides where a job goes. Its labels count only for affinity: its own, or a `repelling` pod's."""

    def labels(role: Role) -> Hashable:
        return frozenset(role.labels.items()) if repelling or role.spec.minds_pods else None

    roles = tuple(replace(role, labels=labels(role)) for role in job.roles)
    return replace(job, name="", roles=roles, previous=tuple(pod.key for pod in job.previous if job.resumes))


def plan(cluster: Cluster, job: Job) -> Plan:
    """What the cluster's scheduler would do with the job, and why. Nothing passed in changes."""
    attempt = Engine(cluster).place(job, explain=True)
    policy = attempt.policy
    blocker, beforehand = explain_blocker(cluster, attempt)
    result = Plan(
        before=cluster,
        job=job,
        scheduler=policy.scheduler,
        policy=policy.name,
        route=policy.route,
        verdict=attempt.verdict,
        summary=summarise(job, attempt, blocker, beforehand),
        blocker=blocker,
        placements=tuple(attempt.placements),
        attempted=attempt.attempted,
        nodes=attempt.nodes,
        refusals=attempt.refusals,
        best=attempt.best,
        lowest_wins=policy.lowest_wins,
    )
    warnings = (
        *job.warnings,
        *policy.warnings(attempt.placements),
        *preemption_warnings(result),
        *caveats(cluster, job, attempt),
    )
    return replace(result, warnings=tuple(dict.fromkeys(warnings)))


def plan_all(cluster: Cluster, jobs: Iterable[Job]) -> Iterator[Plan]:
    """Each job is planned on what the ones before it leave."""
    last = None
    for job in jobs:
        last = plan(last.after if last else cluster, job)
        yield last
