"""One scheduling attempt: a job's pods go one at a time, each to the best node, with no backtracking."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from allocator.kube.board import Board
from allocator.kube.field import Field
from allocator.kube.limits import Cap, Queues, Quotas, quota_charge
from allocator.kube.policy import UNLIMITED, Grant, Policy
from allocator.model.job import Job, Member, Role
from allocator.model.node import Node
from allocator.model.plan import Placement, Score, Verdict
from allocator.model.pod import Pod
from allocator.model.reason import Cause, Code, Reason
from allocator.model.resources import Resources, total
from allocator.model.words import gettext_noop as _
from allocator.model.workload import PodGroup

NO_NODE = Code("no-feasible-node", _("No node can take the pod."), _("no node"), Cause.BUSY)
WAITS = Code(
    "waits-for-terminating",
    _("The pod reserves {node}, but must wait there until terminating pods are gone."),
    _("waits for terminating pods"),
    Cause.BUSY,
)


class Attempt(Struct):
    policy: Policy
    verdict: Verdict = Verdict.UNSCHEDULABLE
    placements: list[Placement] = []  # emptied if the job is not placed
    seated: list[Member] = []  # the pods that found a place, even if the gang then failed
    blocker: Reason | None = None  # what stopped the first pod that has no place
    blocked: Role | None = None  # that pod's role, where no node could take it
    # Kept only for an attempt that is to be explained:
    nodes: Mapping[str, Score | Reason] = {}
    best: tuple[str, ...] = ()
    rivals: int = 0
    refusals: Mapping[str, Reason] = {}
    near_misses: tuple[str, ...] = ()  # the refused nodes that have the chips

    @property
    def attempted(self) -> int:
        return len(self.seated)

    @property
    def seats_npus(self) -> bool:
        """A launcher that found a place is no start."""
        return any(member.role.spec.npus for member in self.seated)


class Placer:
    """Places copies of one job on a board, and remembers the nodes' answers from one copy to the next."""

    def __init__(self, board: Board, policy: Policy, queues: Queues | None) -> None:
        self.board, self.policy, self.queues = board, policy, queues
        self.quotas = Quotas(board, policy.job.namespace)
        self.roles = tuple(map(policy.admitted, policy.job.roles))
        labels_matter = board.repelling or any(role.spec.minds_pods for role in self.roles)
        firsts: dict[Hashable, Role] = {}
        self.stand_ins = {id(r): r if labels_matter else firsts.setdefault(r.demand, r) for r in self.roles}
        self.fields: dict[int, Field] = {}
        self.crowd: Counter[str] = Counter()
        self.touched: dict[str, Node] = {}  # as they were before the attempt
        # Queues name resources plainly and quotas by prefix, so one table serves both.
        self.costs = {id(role): self._cost(role) for role in self.roles}

    def place(self, job: Job, explain: bool = False) -> Attempt:
        """`job` has the shape of the policy's. Unless it is placed, the board is left as it was."""
        self.labels = {id(ours): theirs.labels for ours, theirs in zip(self.roles, job.roles, strict=True)}
        job = replace(job, roles=self.roles)
        attempt = Attempt(self.policy)
        self.policy.begin(self.board)
        self.board.log.extend(self.touched)
        self.touched = {}
        self.crowd.clear()

        held_back, caps = self._admit(job), self._caps(job)
        waiting = self._bind_all(job, attempt, caps, explain)
        if not self.enough(job, attempt.seated):
            # A queue that is too small is the lesser obstacle when no node has room either.
            attempt.blocker = attempt.blocker if attempt.blocked else held_back or attempt.blocker or NO_NODE()
        elif refusal := held_back or self.policy.admit(self.board, attempt.placements):
            attempt.blocker, attempt.blocked = refusal, None
        else:
            attempt.verdict = Verdict.PLACED
            self._settle(job, attempt, waiting)
            return attempt
        attempt.placements = []
        for node in self.touched.values():
            self.board.put(node)
        return attempt

    def field(self, role: Role) -> Field:
        role = self.stand_ins[id(role)]  # roles that are alike share one
        if field := self.fields.get(id(role)):
            field.refresh()
        else:
            field = self.fields[id(role)] = Field(self.board, self.policy, role, self.crowd)
        return field

    def order(self, job: Job) -> list[Member]:
        """Volcano goes by the number that ends a pod's name; other schedulers take pods as they are made."""
        members = list(job.members())
        return sorted(members, key=lambda member: member.index) if self.policy.volcano else members

    def enough(self, job: Job, members: Sequence[Member]) -> bool:
        """Whether the job starts with these pods."""
        if not self.policy.volcano:
            return any(member.role.spec.npus for member in members)
        if len(members) < max(self.policy.gang, 1):
            return False
        # A Volcano Job's tasks have minimums of their own, which count once the gang is large enough to hold them.
        minimums = {r.name: r.count if r.min_available is None else r.min_available for r in job.roles}
        if not job.is_volcano_job or self.policy.gang < sum(minimums.values()):
            return True
        placed = Counter(member.role.name for member in members)
        return all(placed[name] >= minimum for name, minimum in minimums.items())

    def allowance(self, role: Role) -> int:
        """How many more such pods the queue and the namespace's quota would let in."""
        cost = self.costs[id(role)]
        caps = self._caps(replace(self.policy.job, roles=(replace(role, count=UNLIMITED),)))
        return min((cap.spare // cost[cap.resource] for cap in caps if cost[cap.resource]), default=UNLIMITED)

    def _admit(self, job: Job) -> Reason | None:
        if self.queues is None:
            return None
        refusal = self.queues.closed(job.queue)
        if refusal is None and self.policy.admits_by_queue:
            # A controller with no PodGroup of its own gets one that is sized by a single pod.
            request = (
                job.gang_request if job.gang_size is not None or job.is_volcano_job else job.roles[0].spec.requests
            )
            refusal = self.queues.admit(job.queue, request, self.policy.counts)
        return refusal

    def _caps(self, job: Job) -> list[Cap]:
        caps = self.quotas.caps()
        if self.queues:
            demand = total(role.spec.requests * role.count for role in job.roles)
            caps += self.queues.caps(job.queue, Resources({r: n for r, n in demand.items() if self.policy.counts(r)}))
        return caps

    def _cost(self, role: Role) -> Resources:
        return Resources(role.spec.requests | quota_charge(role.spec)) if self.quotas.quotas else role.spec.requests

    def _bind_all(self, job: Job, attempt: Attempt, caps: list[Cap], explain: bool) -> list[Pod]:
        """Returns the pods that reserve a node and wait for it."""
        members = self.order(job)
        first_npu = next((member for member in members if member.role.spec.npus), None)
        if self.policy.lays_out and first_npu:
            field = self.field(first_npu.role)
            eligible = field.eligible()
            if eligible and (refusal := self.policy.lay_out(eligible, self.board.cluster())):
                attempt.blocker = refusal
                if explain:
                    self._record(attempt, field, first_npu)
                return []

        spent: Counter[str] = Counter()
        waiting: list[Pod] = []
        stuck: set[int] = set()
        for member in members:
            role, cost = member.role, self.costs[id(member.role)]
            if id(role) in stuck:
                continue
            field = self.field(role)
            if explain and not attempt.nodes:
                self._record(attempt, field, member)
            over = None
            for cap in caps:
                if cost[cap.resource] and (over := cap.refuse(spent[cap.resource] + cost[cap.resource])):
                    break
            contest = field.contest(member)
            if contest is None:
                if attempt.blocker is None:
                    attempt.blocker, attempt.blocked = NO_NODE(), role
                    if explain:
                        attempt.refusals, attempt.near_misses = field.refusals(), field.near_misses()
                if self.policy.volcano and not over:
                    break
                stuck.add(id(role))
                continue
            node = self.board.nodes[contest.winner]
            grant = over or self.policy.assign(node, member, contest.rivals)
            if isinstance(grant, Reason):
                attempt.blocker = attempt.blocker or grant
                stuck.add(id(role))
                continue
            pod = self._bind(job, member, node, grant)
            spent.update(cost)
            if contest.waits:
                waiting.append(pod)
                attempt.blocker = attempt.blocker or WAITS(node=node.name)
            else:
                attempt.placements.append(Placement(pod, grant.why))
                attempt.seated.append(member)
        return waiting

    def _record(self, attempt: Attempt, field: Field, member: Member) -> None:
        if contest := field.contest(member):
            attempt.nodes, attempt.best = field.record(contest)
            attempt.rivals = contest.rivals
        else:
            attempt.nodes = field.refusals()

    def _bind(self, job: Job, member: Member, node: Node, grant: Grant) -> Pod:
        role, volcano = member.role, self.policy.volcano
        pod = Pod(
            job.namespace,
            member.name,
            job.owner,
            role.spec,
            self.labels[id(role)],
            hints=grant.hints.over(role.hints) if grant.hints else role.hints,
            node=node.name,
            group=job.name if volcano else None,
            queue=job.queue if volcano else None,
            role=role.name,
            claims=grant.claims,
            planned=True,
        )
        if job.previous:
            was = job.previous[member.rank]
            pod = replace(pod, group=was.group or pod.group, hints=replace(pod.hints, rank=was.hints.rank))
        self.touched.setdefault(node.name, node)
        if job.spreads:
            self.crowd[node.name] += 1
        self.board.put(node.bind(pod))
        return pod

    def _settle(self, job: Job, attempt: Attempt, waiting: list[Pod]) -> None:
        self.board.release(waiting)
        if self.policy.volcano:
            gang = min(self.policy.gang, len(attempt.placements))
            group = PodGroup(job.namespace, job.name, job.owner, job.queue, gang, phase="Running", hints=job.hints)
            self.board.groups[job.key] = group
