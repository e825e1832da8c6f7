"""Making room by moving other jobs.

Nobody can tell these schedulers where to put a pod. An operator cordons the nodes to be freed, restarts jobs one by
one, and uncordons. The solver proposes which jobs, and the engine then plays those very steps.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from allocator.engine import Engine
from allocator.kube.attempt import Attempt, Placer
from allocator.model.cluster import Cluster
from allocator.model.fabric import domains_of
from allocator.model.job import Job
from allocator.model.reason import Code, Json
from allocator.model.words import gettext_noop as _
from allocator.whatif.changes import apply
from allocator.whatif.remedies.cover import Option, cheapest_cover, gain_from
from allocator.whatif.remedies.options import Movable, Survey, subsets
from allocator.whatif.remedies.remedy import Cost, Remedy, Step, fits, kubectl, least, nodes_used, starts, suitable

MOVE_ONE = Code(
    "remedy-move-one", _("Restart {job} so that it lands elsewhere, which interrupts {chips:# chip|# chips}.")
)
MOVE_MANY = Code("remedy-move", _("Restart {jobs} jobs so that they land elsewhere, which interrupts {chips} chips."))
CORDON = Code(
    "step-cordon", _("Cordon {count:the node|the # nodes} that the job will use, so that nothing lands there.")
)
RESTART = Code("step-restart", _("Restart {job}, and wait until it runs again. It should land on {nodes}."))
RESTART_WIDE = Code("step-restart-wide", _("Restart {job}, and wait until it runs again on its {count} nodes."))
UNCORDON = Code("step-uncordon", _("Uncordon {count:the node|the # nodes}. There is now room."))

EFFORT = 12_000  # nodes times proposals played
MOST_PROPOSALS = 12
SMALL_CLUSTER = 50  # nodes, up to which other cordons and orders are played too
FEW_JOBS = 9  # up to which every set of jobs is a proposal
MOST_SETS = 16
NODES_NAMED = 4


class Mover:
    def __init__(self, cluster: Cluster, job: Job, placer: Placer) -> None:
        self.cluster, self.job = cluster, job
        self.movable = Movable(cluster, job)
        self.survey = Survey(placer, self.movable, suitable(placer))
        self.small = len(cluster.nodes) <= SMALL_CLUSTER
        self.stuck: set[str] = set()  # jobs that found no other place
        self.floor: Cost | None = None  # no move costs less

    def best(self) -> Remedy | None:
        best = None
        for round_ in range(min(MOST_PROPOSALS, max(2, EFFORT // len(self.cluster.nodes)))):
            stuck = len(self.stuck)
            for jobs in self._proposals([one for one in self.survey.options if not one.jobs & self.stuck]):
                if remedy := self._play(jobs):
                    best = remedy if best is None or remedy.cost < best.cost else best
                    if remedy.cost == self.floor:
                        break
            if best or len(self.stuck) == stuck:
                break
            if round_:
                self._widen_stuck()
        return self._cheaper_than(best) or best

    def _proposals(self, options: list[Option]) -> Iterator[frozenset[str]]:
        need = self.survey.need
        if need > 0:
            cover = cheapest_cover(options, self.movable.prices, need)
            if cover is None:
                return
            if cover.optimal and self.survey.exact and not self.stuck:
                self.floor = self.movable.cost(cover.jobs)
            if starts(self._without(cover.jobs)):
                yield cover.jobs
                return
        # Room alone is not enough, as under a fabric policy: free ever more nodes until the engine finds a layout.
        for order in self._orders(options):
            if jobs := self._shortest_run(order):
                yield jobs

    def _orders(self, options: list[Option]) -> list[list[Option]]:
        """Each node's best option: cheapest first, and again with the roomiest domains of the fabric first."""
        cheapest = sorted(options, key=lambda option: (-option.gain, self.movable.cost(option.jobs)), reverse=True)
        by_price = sorted({one.node: one for one in cheapest}.values(), key=lambda one: self.movable.cost(one.jobs))
        domains = {name: domains_of(self.cluster.nodes[name], self.cluster.settings) for name in self.survey.rooms}
        room = Counter(domain for name, ours in domains.items() if self.survey.rooms[name] for domain in ours)
        by_domain = sorted(by_price, key=lambda one: [(-room[domain], domain) for domain in domains[one.node]])
        return [by_price] if by_domain == by_price else [by_price, by_domain]

    def _shortest_run(self, order: list[Option]) -> frozenset[str]:
        def jobs_of(options: list[Option]) -> frozenset[str]:
            return frozenset().union(*(option.jobs for option in options))

        count = least(len(order), lambda count: starts(self._without(jobs_of(order[:count]))))
        used = nodes_used(self._without(jobs_of(order[:count]))) if count else set()
        return jobs_of([option for option in order[:count] if option.node in used])

    def _cheaper_than(self, best: Remedy | None) -> Remedy | None:
        """With few jobs, try the sets in order of cost. That also finds a job that moves only to make way."""
        jobs = sorted(self.movable.pods)
        if len(jobs) > FEW_JOBS or not self.small or (best and best.cost == self.floor):
            return None
        sets = sorted(map(frozenset, subsets(jobs)), key=self.movable.cost)[1:]
        cheaper = (some for some in sets if best is None or self.movable.cost(some) < best.cost)
        enough = (some for some in cheaper if gain_from(some, self.survey.options) >= self.survey.need)
        return next(filter(None, map(self._play, islice(enough, MOST_SETS))), None)

    def _widen_stuck(self) -> None:
        """Jobs shaped like those that found no place are unlikely to find one either."""
        shapes = {key: frozenset(pod.spec.npus for pod in pods) for key, pods in self.movable.pods.items()}
        stuck = {shapes[key] for key in self.stuck}
        self.stuck = {key for key, shape in shapes.items() if shape in stuck}

    def _without(self, jobs: frozenset[str]) -> Attempt:
        engine = Engine(self.cluster)
        engine.board.release(pod for key in sorted(jobs) for pod in self.movable.pods[key])
        return engine.place(self.job)

    def _play(self, jobs: frozenset[str]) -> Remedy | None:
        attempt = self._without(jobs)
        if not starts(attempt):
            return None
        largest_first = tuple(sorted(jobs, key=lambda key: (-self.movable.chips[key], key)))
        wanted = tuple(sorted(name for name in nodes_used(attempt) if not self.cluster.nodes[name].cordoned))
        # The moved jobs may have to go to the gaps on the other nodes that the job will use.
        sources = {pod.node for key in jobs for pod in self.movable.pods[key]}
        vacated = tuple(name for name in wanted if name in sources)
        plays = [(wanted, largest_first), (vacated, largest_first)]
        if self.small:
            plays += [(vacated, largest_first[::-1]), ((), largest_first)]
        for nodes, order in dict.fromkeys(plays):
            changes: list[Json] = [{"type": "cordon", "node": name} for name in nodes]
            changes += [{"type": "restart-job", "job": key} for key in order]
            changes += [{"type": "uncordon", "node": name} for name in nodes]
            after = apply(self.cluster, changes)
            landed = {key: workload.bound if (workload := after.workload(key)) else [] for key in order}
            stuck = {key for key, pods in landed.items() if len(pods) < len(self.movable.pods[key])}
            if not stuck and fits(after, self.job):
                places = {key: sorted({pod.node or "" for pod in pods}) for key, pods in landed.items()}
                return self._remedy(after, changes, nodes, places)
            self.stuck |= stuck
        return None

    def _remedy(
        self, after: Cluster, changes: list[Json], nodes: Sequence[str], places: dict[str, list[str]]
    ) -> Remedy:
        steps = []
        for key, names in places.items():
            pods = self.movable.pods[key]
            text = RESTART(job=key, nodes=tuple(names))
            if len(names) > NODES_NAMED:
                text = RESTART_WIDE(job=key, count=len(names))
            steps.append(
                Step(text, kubectl("delete", "pod", "-n", pods[0].namespace, names=sorted(p.name for p in pods)))
            )
        if nodes:
            steps.insert(0, Step(CORDON(count=len(nodes)), kubectl("cordon", names=nodes)))
            steps.append(Step(UNCORDON(count=len(nodes)), kubectl("uncordon", names=nodes)))
        cost = self.movable.cost(places)
        summary = MOVE_MANY(jobs=cost.jobs, chips=cost.chips)
        return Remedy(
            kind="move",
            summary=summary if cost.jobs > 1 else MOVE_ONE(job=next(iter(places)), chips=cost.chips),
            cluster=after,
            job=self.job,
            changes=tuple(changes),
            steps=tuple(steps),
            cost=cost,
            proven=cost == self.floor,
        )


def move(cluster: Cluster, job: Job, placer: Placer) -> Iterator[Remedy]:
    # A move frees nothing on balance, so the cluster must already have the job's chips somewhere.
    for resource, amount in placer.policy.job.gang_request.npus.items():
        idle = sum(max(node.idle(resource), 0) for node in cluster.nodes.values())
        if placer.policy.counts(resource) and idle < amount:
            return
    if remedy := Mover(cluster, job, placer).best():
        yield remedy
