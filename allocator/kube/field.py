"""Every node's answer for one role, kept in order as pods are bound."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from allocator.kube import filters
from allocator.kube.board import Board
from allocator.kube.neighbours import Neighbours
from allocator.kube.policy import Offer, Policy, Rank
from allocator.kube.scores import Parts, Standing, own_parts, relative_parts
from allocator.model.job import Member, Role
from allocator.model.node import Node
from allocator.model.plan import Score
from allocator.model.reason import Cause, Reason
from allocator.model.resources import Resources
from allocator.model.usage import Usage

Item = TypeVar("Item", tuple[float, str], tuple[Rank, str])


class Entry(Struct, frozen=True, cache_hash=True):
    """A feasible node, with the part of its score that does not depend on the others."""

    score: float
    parts: Parts
    standing: Standing
    rank: Rank | None


class Contest(Struct, frozen=True):
    """The rest of the scores, for one pod. It is good until the next pod is bound."""

    winner: str
    rivals: int
    waits: bool
    relative: Mapping[Standing, Parts]
    favours: Mapping[str, tuple[str, float]]


class Field:
    def __init__(self, board: Board, policy: Policy, role: Role, crowd: Counter[str]) -> None:
        """`crowd` counts the attempt's pods by node, where the job spreads."""
        self.board, self.policy, self.role, self.crowd = board, policy, role, crowd
        self.sign = 1 if policy.lowest_wins else -1
        self.gate = filters.gate(role, policy.counts)
        self.requests = Resources({name: n for name, n in role.spec.requests.items() if policy.counts(name)})
        self.neighbours = Neighbours(board.start, policy.job.namespace, role)
        self.entry = cache(self._entry)
        self.overbooked = cache(filters.overbooked)
        self.pods_by_count = cache(partial(filters.pods_by_count, self.requests))
        self.mark = len(board.log)
        self._meet(board.nodes.values())
        self._judge_all()

    def refresh(self) -> None:
        nodes = [self.board.nodes[name] for name in self.board.changed_since(self.mark)]
        self.mark = len(self.board.log)
        if self._meet(nodes):
            self._judge_all()
            return
        for node in nodes:
            name = node.name
            old, new = self.answers[name], self._judge(node)
            if old is new:
                continue
            self.answers[name] = new
            if isinstance(old, Entry):
                _remove(self.buckets[old.standing], (self.sign * old.score, name))
                if not self.buckets[old.standing]:
                    del self.buckets[old.standing]
                if old.rank is not None:
                    _remove(self.ranked, (old.rank, name))
            if isinstance(new, Entry):
                insort(self.buckets[new.standing], (self.sign * new.score, name))
                if new.rank is not None:
                    insort(self.ranked, (new.rank, name))

    def eligible(self) -> list[Node]:
        return [self.board.nodes[name] for name, answer in self.answers.items() if isinstance(answer, Entry)]

    def refusals(self) -> dict[str, Reason]:
        return {name: answer for name, answer in self.answers.items() if isinstance(answer, Reason)}

    def room(self, node: Node) -> int | None:
        """How many more pods the node would take, or None if only placing them can tell."""
        if isinstance(self._judge(node), Reason):
            return 0
        chips, apart = self.policy.room(node, self.role), self.neighbours.room(node)
        if chips is None or apart is None:
            return None
        chips = min(chips, 1 if self.role.spec.host_ports else apart)
        now, later = self.pods_by_count(node.usage, node.allocatable)
        # A pod that waits for a node keeps winning it, and so blocks all that come after.
        blocks = min(chips, later) > now and self.policy.volcano and not self.policy.prefers_idle
        return None if blocks else min(chips, now)

    def near_misses(self) -> tuple[str, ...]:
        """The nodes of the right kind that have the chips, and are refused for something else."""
        suited = (name for name, reason in self.refusals().items() if reason.code not in filters.WRONG_KIND)
        return tuple(name for name in suited if self.policy.has_chips(self.board.nodes[name], self.role))

    def contest(self, member: Member) -> Contest | None:
        """None if no node is feasible."""
        standings = list(self.buckets)
        if not standings:
            return None
        if self.policy.prefers_idle:
            standings = [standing for standing in standings if not standing.waits] or standings
        rivals = sum(len(self.buckets[standing]) for standing in standings)
        order = self.policy.node_order
        relative: Mapping[Standing, Parts] = dict.fromkeys(standings, ())
        if order:
            relative = relative_parts(order, standings, rivals, self.neighbours.preference)
        extra = {standing: sum(points for _, points in parts) for standing, parts in relative.items()}
        favours = self.policy.favour(member, self.ranked)

        runners = []
        for standing in standings:
            if head := next((item for item in self.buckets[standing] if item[1] not in favours), None):
                runners.append((head[0] + self.sign * extra[standing], head[1], standing.waits))
        for name, (_, points) in favours.items():
            entry = self.answers[name]
            if isinstance(entry, Entry) and entry.standing in extra:
                runners.append((self.sign * (entry.score + extra[entry.standing] + points), name, entry.standing.waits))
        _, winner, waits = min(runners)
        return Contest(winner, rivals, waits, relative, favours)

    def record(self, contest: Contest) -> tuple[dict[str, Score | Reason], tuple[str, ...]]:
        """Every node's whole score or its reason, and the nodes that tie with the winner."""

        @cache
        def score(entry: Entry, favour: tuple[str, float] | None) -> Score:
            more = (*contest.relative.get(entry.standing, ()), *([favour] if favour else []))
            return Score(entry.score + sum(points for _, points in more), entry.parts + more)

        answers: dict[str, Score | Reason] = dict(self.answers)  # type: ignore[arg-type]
        totals = {}
        for name, entry in self.answers.items():
            if isinstance(entry, Entry):
                answers[name] = found = score(entry, contest.favours.get(name))
                if entry.standing in contest.relative:
                    totals[name] = found.total
        top = totals[contest.winner]
        return answers, tuple(name for name, total in totals.items() if total == top)

    def _meet(self, nodes: Iterable[Node]) -> bool:
        neighbours = self.neighbours
        if not (neighbours.has_terms or neighbours.marks):
            nodes = [node for node in nodes if node.usage.repels]
        return sum(map(neighbours.update, nodes)) > 0

    def _judge_all(self) -> None:
        self.answers = {name: self._judge(node) for name, node in self.board.nodes.items()}
        self.buckets: defaultdict[Standing, list[tuple[float, str]]] = defaultdict(list)
        self.ranked: list[tuple[Rank, str]] = []
        for name, entry in self.answers.items():
            if isinstance(entry, Entry):
                self.buckets[entry.standing].append((self.sign * entry.score, name))
                if entry.rank is not None:
                    self.ranked.append((entry.rank, name))
        for bucket in self.buckets.values():
            bucket.sort()
        self.ranked.sort()

    def _judge(self, node: Node) -> Entry | Reason:
        policy, spec, neighbours = self.policy, self.role.spec, self.neighbours
        if reason := self.gate(node):
            # Blaming a cordon would mislead where the node is of the wrong kind, or too small, anyway.
            kind: Offer | Entry | Reason | None
            kind = None if reason.code in filters.WRONG_KIND else policy.judge(node, self.role)
            if isinstance(kind, Offer):
                kind = self.entry(kind, node.usage, node.allocatable)
            return kind if isinstance(kind, Reason) and kind.cause is Cause.MISMATCH else reason
        if policy.drops_overbooked and (reason := self.overbooked(node.usage, node.allocatable)):
            return reason
        offer = policy.judge(node, self.role)
        if isinstance(offer, Reason):
            return offer
        entry = self.entry(offer, node.usage, node.allocatable)
        if isinstance(entry, Reason):
            return entry
        if spec.host_ports and (reason := filters.port_clash(spec.host_ports, node)):
            return reason
        if (neighbours.has_terms or neighbours.keys) and (reason := neighbours.refuse(node)):
            return reason
        if policy.node_order and (
            node.taints or spec.preferred_nodes or spec.preferred_pods or node.name in self.crowd
        ):
            standing = Standing(
                entry.standing.waits,
                taints=len(filters.untolerated(spec, node.taints, "PreferNoSchedule")),
                affinity=sum(term.weight for term in spec.preferred_nodes if term.matches(node.name, node.labels)),
                crowd=self.crowd[node.name],
                nearness=neighbours.nearness(node),
            )
            return replace(entry, standing=standing)
        return entry

    def _entry(self, offer: Offer, usage: Usage, allocatable: Resources) -> Entry | Reason:
        waits = filters.room(self.requests, usage, allocatable, self.policy.volcano)
        if isinstance(waits, Reason):
            return waits
        own = own_parts(self.role.spec, usage, allocatable) if self.policy.node_order else ()
        return Entry(offer.score + sum(points for _, points in own), offer.parts + own, Standing(waits), offer.rank)


def _remove(items: list[Item], item: Item) -> None:
    del items[bisect_left(items, item)]
