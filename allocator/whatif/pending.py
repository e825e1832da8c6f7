"""Why a job that is already in the cluster waits."""

from collections.abc import Hashable

from msgspec import Struct
from msgspec.structs import replace

from allocator.engine import Engine, plan, shape_of
from allocator.model.cluster import Cluster
from allocator.model.job import Job
from allocator.model.plan import Plan, Verdict
from allocator.model.reason import Cause, Code, Reason
from allocator.model.words import gettext_noop as _
from allocator.model.workload import Workload

FITS = Code(
    "fits-but-waits",
    _("It fits now, yet it waits: the scheduler may not have come to it, or sees something Ringside does not."),
    _("fits, yet waits"),
)
GATED = Code(
    "scheduling-gated",
    _("It fits now, but no scheduler looks at its pods until their schedulingGates are removed."),
    _("held by a gate"),
)
NO_PODS = Code(
    "podgroup-only",
    _("Its PodGroup has no pods yet, and no job object says what they will be."),
    _("no pods yet"),
)
GROUP_TOO_LARGE = Code(
    "podgroup-too-large",
    _("Its PodGroup asks for {needed} of {resource} and {idle} are idle, so Volcano does not let its pods be made."),
    _("too few free chips"),
    Cause.BUSY,
)
WAITING_HELPS = Code("waiting-helps", _("Waiting can help: it fits once other jobs end. Nobody can say when."))
WAITING_IS_FUTILE = Code(
    "waiting-is-futile", _("Waiting will not help: it would not fit even if every other job ended.")
)
REFUSED_FOR_GOOD = Code("refused-for-good", _("Waiting will not help: the job itself must change."))
SHOULD_START = Code("should-start", _("It should start on the next cycle. If not, read the scheduler's own words."))
NO_OUTLOOK = Code("no-outlook", _("Ringside cannot tell whether waiting helps."))

OUTLOOKS = {Verdict.PLACED: SHOULD_START, Verdict.INVALID: REFUSED_FOR_GOOD, Verdict.UNSUPPORTED: NO_OUTLOOK}


class Diagnosis(Struct, frozen=True):
    blocker: Reason  # one sentence
    outlook: Reason  # whether waiting can help
    plan: Plan | None  # of its waiting pods; `plan.before` and `plan.job` are what remedies start from


class Triage:
    """Diagnoses the waiting jobs of one cluster. Each is planned as if it were the next in line."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._repelling = any(node.usage.repels for node in cluster.nodes.values())
        self._blockers: dict[Hashable, Reason] = {}

    def blocker(self, workload: Workload) -> Reason:
        """The sentence alone, which jobs of one shape share."""
        job = waiting_part(workload)
        if job is None:
            return self._podless(workload)
        shape = shape_of(job, self._repelling)
        if shape not in self._blockers:
            self._blockers[shape] = _sentence(plan(self._without_waiting(workload), job))
        return self._blockers[shape]

    def diagnose(self, workload: Workload) -> Diagnosis:
        job = waiting_part(workload)
        if job is None:
            blocker = self._podless(workload)
            return Diagnosis(blocker, NO_OUTLOOK(), None)
        result = plan(self._without_waiting(workload), job)
        if result.verdict in OUTLOOKS:
            blocker = _sentence(result)
            return Diagnosis(
                blocker, NO_OUTLOOK() if blocker.code == GATED.name else OUTLOOKS[result.verdict](), result
            )
        others = [pod for pod in result.before.pods() if pod.job != workload.key and (pod.spec.npus or pod.queue)]
        alone = Engine(result.before.without_pods(others)).place(job)
        outlook = WAITING_HELPS if alone.verdict is Verdict.PLACED else WAITING_IS_FUTILE
        return Diagnosis(result.summary, outlook(), result)

    def _without_waiting(self, workload: Workload) -> Cluster:
        return replace(self.cluster, unbound=tuple(pod for pod in self.cluster.unbound if pod.job != workload.key))

    def _podless(self, workload: Workload) -> Reason:
        for resource, needed in workload.npus.items():
            idle = sum(max(node.idle(resource), 0) for node in self.cluster.nodes.values() if node.ready)
            if idle < needed:
                return GROUP_TOO_LARGE(needed=needed, resource=resource, idle=idle)
        return NO_PODS()


def waiting_part(workload: Workload) -> Job | None:
    """The job that stands for the pods that have no node, or for those that are yet to be made."""
    return workload.replacement(workload.pending) if workload.pending else workload.declared


def why_pending(cluster: Cluster, workload: Workload) -> Diagnosis:
    return Triage(cluster).diagnose(workload)


def _sentence(result: Plan) -> Reason:
    if not result.placed or result.unplaced:
        return result.summary
    return GATED() if any("schedulingGates" in role.spec.unmodelled for role in result.job.roles) else FITS()
