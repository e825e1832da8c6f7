"""What a list of changes does to the jobs: who is interrupted, where each restarts, and who can now start."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from allocator.engine import plan_all
from allocator.model.cluster import Cluster
from allocator.model.job import Job
from allocator.model.masks import has
from allocator.model.plan import Plan
from allocator.model.pod import Pod
from allocator.model.progress import Progress
from allocator.model.reason import Code, Json, Reason
from allocator.model.view import health_of
from allocator.model.words import gettext_noop as _
from allocator.model.workload import SPREAD_KINDS, JobState, Workload
from allocator.restarts import Fate, Restart, Restarter, in_turn
from allocator.schedulers.mindcluster.faulty import CHIP_FAULT, NODE_DOWN
from allocator.schedulers.mindcluster.reschedule import Removal, removals, settle
from allocator.whatif.changes import apply_all, describe
from allocator.whatif.changes.nodes import DRAINED

NO_CONTROLLER = Code("no-controller", _("Nothing makes the pod again, since it has no controller."))
NOT_RESCHEDULED = Code(
    "not-rescheduled",
    _(
        "Nobody restarts it: its pods stay on the failed hardware until someone deletes them. "
        "MindCluster moves only jobs labelled fault-scheduling: grace or force."
    ),
)
STARTS_NOW = Code("starts-now", _("It fits only after the changes."))
FITTED_BEFORE = Code("fitted-before", _("It fitted before the changes as well, and was waiting all the same."))
CALM = Code("scenario-calm", _("No job is interrupted."))
ALL_RESTART = Code(
    "scenario-all-restart", _("{jobs:# job is|# jobs are} interrupted, and {jobs:it restarts|all restart} elsewhere.")
)
SOME_RESTART = Code(
    "scenario-some-restart", _("{jobs:# job is|# jobs are} interrupted, and {failed:# does|# do} not restart.")
)
AND_START = Code("scenario-and-start", _("{interrupted} {jobs:# waiting job|# waiting jobs} would now start."))


class Outcome(Struct, frozen=True):
    before: Cluster
    after: Cluster  # once the interrupted and the waiting jobs have had their turn, and before `plans`
    steps: tuple[Reason, ...]
    interrupted: tuple[Restart, ...]  # those that do not restart come first
    started: tuple[Restart, ...]
    plans: tuple[Plan, ...]

    @property
    def summary(self) -> Reason:
        jobs, failed = len(self.interrupted), sum(one.fate is not Fate.RESTARTS for one in self.interrupted)
        said = SOME_RESTART(jobs=jobs, failed=failed) if failed else ALL_RESTART(jobs=jobs) if jobs else CALM()
        started = sum(one.cause == STARTS_NOW() for one in self.started)
        return AND_START(interrupted=said, jobs=started) if started else said

    def as_dict(self) -> Json:
        return {
            "summary": str(self.summary),
            "summary_reason": self.summary.as_dict(),
            "steps": [step.as_dict() for step in self.steps],
            "interrupted": [one.as_dict() for one in self.interrupted],
            "started": [one.as_dict() for one in self.started],
            "plans": [plan.as_dict() for plan in self.plans],
        }


def run(
    cluster: Cluster, changes: Sequence[object], jobs: Iterable[Job] = (), progress: Progress | None = None
) -> Outcome:
    """Make the changes, let the schedulers react, and then plan `jobs` in order."""

    def third(number: int) -> Progress:
        return lambda done: progress((number + done) / 3) if progress else None

    recovered, interrupted = recover(cluster, changes, third(0))
    hurt = {one.job for one in interrupted}
    after, started = _start_waiting(recovered, hurt, third(1))
    if started:
        anyway = {one.job for one in _start_waiting(cluster, set(), third(2))[1]}
        started = [replace(one, cause=FITTED_BEFORE()) if one.job in anyway else one for one in started]
    interrupted.sort(key=lambda one: (one.fate is Fate.RESTARTS, -one.chips, one.job))
    steps = tuple(map(describe, changes))
    return Outcome(cluster, after, steps, tuple(interrupted), tuple(started), tuple(plan_all(after, jobs)))


def recover(
    cluster: Cluster, changes: Sequence[object], progress: Progress | None = None
) -> tuple[Cluster, list[Restart]]:
    """The cluster once the jobs that the changes interrupt have restarted, as far as they can."""
    draft = apply_all(cluster, changes)
    changed, restarts = draft.cluster, dict(draft.restarts)
    found = {removal.workload.key: removal for removal in removals(changed)}

    for key, (cause, pods) in _on_failed_hardware(cluster, changed).items():
        workload = changed.workload(key)
        if workload is None or key in found:
            continue
        # Kubernetes itself replaces the pods of a dead node, where a new pod need not have the old one's name.
        if cause.code == NODE_DOWN.name and workload.owner.kind in ("Deployment", "ReplicaSet"):
            found[key] = Removal(workload, cause, [pods])
        else:
            restarts[key] = _stuck(workload, cause, NOT_RESCHEDULED(), pods)

    for key, pods in _by_job(draft.drained.values()).items():
        workload, cause = cluster.workload(key), DRAINED(node=pods[0].node)
        if workload is None or not workload.npus:
            continue
        if workload.owner.kind == "Pod":
            restarts[key] = _stuck(workload, cause, NO_CONTROLLER(), pods)
        elif (now := changed.workload(key)) and now.pending:
            found[key] = _after_drain(now, cause, draft.drained, found.get(key))

    ownerless = [found.pop(key) for key in list(found) if found[key].workload.owner.kind == "Pod"]
    for removal in ownerless:
        restarts[removal.workload.key] = _stuck(removal.workload, removal.cause, NO_CONTROLLER(), removal.waves[0])
        changed = changed.without_pods(removal.waves[0])
    after, settled = settle(changed, found.values(), progress)
    for one in settled:
        restarts[one.job] = replace(one, lost=tuple(draft.drained.get(pod.key, pod) for pod in one.lost))
    return after, list(restarts.values())


def _by_job(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    jobs: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        jobs[pod.job].append(pod)
    return jobs


def _stuck(workload: Workload, cause: Reason, why: Reason, pods: list[Pod]) -> Restart:
    keys = {pod.key for pod in pods}
    staying = sum(pod.key not in keys for pod in workload.bound if pod.spec.npus)
    return Restart(workload.key, cause, Fate.STUCK, why, tuple(pods), staying)


def _on_failed_hardware(before: Cluster, after: Cluster) -> dict[str, tuple[Reason, list[Pod]]]:
    """By job, the NPU pods whose node or chip the changes broke."""
    jobs: dict[str, tuple[Reason, list[Pod]]] = {}
    for name, old in before.nodes.items():
        node = after.nodes[name]
        if node is old:
            continue
        down, failed = node.ready is False and old.ready is not False, health_of(node)[1] & ~health_of(old)[1]
        for pod in node.live_pods:
            chips = tuple(sorted({claim.chip for claim in pod.claims if has(failed, claim.chip)}))
            if pod.spec.npus and (down or chips):
                cause = NODE_DOWN(node=name) if down else CHIP_FAULT(node=name, count=len(chips), chips=chips)
                jobs.setdefault(pod.job, (cause, []))[1].append(pod)
    return jobs


def _after_drain(workload: Workload, cause: Reason, drained: Mapping[str, Pod], fault: Removal | None) -> Removal:
    """Evicting one pod of a gang restarts the gang. The replicas of a service come and go alone."""
    gang = workload.group is not None and workload.group.min_member > 1 and workload.owner.kind not in SPREAD_KINDS
    removed = drained.keys() | {pod.key for pod in (fault.waves[0] if fault else ())}
    pods = [pod for pod in workload.pods if pod.key in removed or (gang and pod.phase != "Succeeded")]
    return Removal(workload, cause, [pods], fault.faulty if fault else ())


def _start_waiting(cluster: Cluster, tried: set[str], progress: Progress) -> tuple[Cluster, list[Restart]]:
    """Give every waiting job a turn, but for those that have just had one."""
    waiting = in_turn(one for one in _waiting(cluster) if one.key not in tried)
    restarter = Restarter(cluster, [pod for one in waiting for pod in one.pending])
    started = []
    for done, workload in enumerate(waiting, 1):
        start = restarter.place(workload, workload.pending, STARTS_NOW())
        if start.placements:
            started.append(start)
        progress(done / len(waiting))
    return restarter.cluster() if started else cluster, started


def _waiting(cluster: Cluster) -> Iterator[Workload]:
    keys = {pod.job for pod in cluster.unbound} | {g.job for g in cluster.groups.values() if g.phase != "Running"}
    for workload in filter(None, map(cluster.workload, keys)):
        plannable = any(pod.spec.npus for pod in workload.pending) or (not workload.pods and workload.declared)
        if workload.state is JobState.WAITING and plannable:
            yield workload
