"""Removing the pods of running jobs, and letting the scheduler place the ones that their controllers make again."""

from collections.abc import Collection, Iterable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from allocator.engine import Engine
from allocator.kube.summary import explain_blocker, summarise
from allocator.model.cluster import Cluster
from allocator.model.fabric import mindcluster_settings
from allocator.model.plan import Placement, Verdict
from allocator.model.pod import Pod
from allocator.model.reason import Code, Json, Reason
from allocator.model.words import gettext_noop as _
from allocator.model.workload import Workload

NO_CHIPS = Code("restart-chipless", _("The pods ask for no NPUs, and are taken to find a place."))


class Fate(StrEnum):
    RESTARTS = "restarts"  # every pod finds a place
    WAITS = "waits"  # the scheduler finds no room for some or all
    STUCK = "stuck"  # nobody restarts it
    UNKNOWN = "unknown"


class Restart(Struct, frozen=True):
    """What becomes of one job's pods."""

    job: str
    cause: Reason
    fate: Fate
    summary: Reason
    lost: tuple[Pod, ...]  # as they were
    staying: int = 0  # NPU pods that run on
    placements: tuple[Placement, ...] = ()
    warnings: tuple[Reason, ...] = ()

    @property
    def chips(self) -> int:
        return len({(pod.node, claim.chip) for pod in self.lost for claim in pod.claims})

    def as_dict(self) -> Json:
        return {
            "job": self.job,
            "cause": self.cause.as_dict(),
            "fate": self.fate.value,
            "summary": str(self.summary),
            "summary_reason": self.summary.as_dict(),
            "chips": self.chips,
            "staying": self.staying,
            "before": [Placement(pod).as_dict() for pod in self.lost if pod.node],
            "after": [placement.as_dict() for placement in self.placements],
            "warnings": [warning.as_dict() for warning in self.warnings],
        }


class Restarter:
    """Restarts any number of jobs on one engine, so that those of one shape share its knowledge of the nodes."""

    def __init__(self, cluster: Cluster, waiting: Collection[Pod] = ()) -> None:
        """`waiting` are the cluster's pods with no node that are to be placed here."""
        self.engine = Engine(cluster.without_pods(waiting) if waiting else cluster)
        self.waiting = {pod.key: pod for pod in waiting}
        self.prefers_previous = mindcluster_settings(cluster.settings).prefer_previous_node

    def remove(self, pods: Iterable[Pod]) -> None:
        board = self.engine.board
        for pod in pods:
            if pod.key not in self.waiting and pod.node:
                board.put(board.nodes[pod.node].release({pod.key}))
            self.waiting[pod.key] = pod

    def place(self, workload: Workload, pods: list[Pod], cause: Reason, faulty: Collection[str] = ()) -> Restart:
        """Place removed pods again. The scheduler remembers their nodes if it removed them for `faulty` ones."""
        if faulty or self.prefers_previous:
            previous = [replace(pod, phase="Failed") if pod.key in faulty else pod for pod in pods]
        else:
            previous = [replace(pod, node=None) for pod in pods]
        job = workload.replacement(previous)
        assert job
        if pods and not job.npu_pods:
            for pod in pods:
                del self.waiting[pod.key]
            return Restart(workload.key, cause, Fate.RESTARTS, NO_CHIPS(), tuple(pods), job.staying)

        board = self.engine.board
        attempt = self.engine.place(job)
        if attempt.verdict is Verdict.UNSCHEDULABLE:
            attempt = self.engine.place(job, explain=True)
        for placement in attempt.placements:
            self.waiting.pop(placement.pod.key, None)
        if (group := workload.group) and pods:
            phase = "Running" if attempt.placements or job.staying else "Inqueue"
            board.groups.pop(job.key, None)
            board.groups[f"{group.namespace}/{group.name}"] = replace(group, phase=phase)

        blocker, beforehand = (
            explain_blocker(board.cluster(), attempt) if attempt.refusals else (attempt.blocker, False)
        )
        whole = len(attempt.placements) == job.size
        fate = Fate.UNKNOWN if attempt.verdict is Verdict.UNSUPPORTED else Fate.RESTARTS if whole else Fate.WAITS
        return Restart(
            workload.key,
            cause,
            fate,
            summarise(job, attempt, blocker, beforehand),
            tuple(pods),
            job.staying,
            tuple(attempt.placements),
            tuple(dict.fromkeys(attempt.policy.warnings(attempt.placements))) if attempt.placements else (),
        )

    def cluster(self) -> Cluster:
        return self.engine.board.cluster().with_waiting(self.waiting.values())


def in_turn(workloads: Iterable[Workload]) -> list[Workload]:
    """As schedulers order them: by priority, then the oldest first."""

    def turn(workload: Workload) -> tuple[int, float, str]:
        return -max((pod.spec.priority for pod in workload.pods), default=0), workload.created_at or 0, workload.key

    return sorted(workloads, key=turn)
