"""The cluster as its network, with a job's servers or a plan's lit up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.safestring import SafeString
from msgspec import Struct

from allocator.model.fabric import Domain, DomainKind
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from dashboard.drawing.patch import Painter, Tile
from dashboard.drawing.tiles import LETTER_OF
from dashboard.filters import FAULTY, IDLE
from dashboard.models import Cluster
from dashboard.views.base import paged
from dashboard.views.domains import natural, steps

OUTER, INNER = 24, 8  # domains on a page, and within each of those. A domain's own page has the rest.
OFFERED = 30  # jobs to choose from, the widest first
RESERVING = (DomainKind.SUPER_POD, DomainKind.LEAF)
COUNTED = {
    DomainKind.SWITCH: _("{count:# switch|# switches}"),
    DomainKind.SUPER_POD: _("{count:# super node|# super nodes}"),
    DomainKind.RACK: _("{count:# rack|# racks}"),
    DomainKind.LEVEL: _("{count:# upper-level group|# upper-level groups}"),
    DomainKind.LEAF: _("{count:# level-1 group|# level-1 groups}"),
}


class Branch(Struct):
    """A domain and all that is in it. The counts are of nodes."""

    path: str
    domain: Domain | None = None
    inner: list["Branch"] = []  # those with lit nodes first
    tiles: list[Tile] = []  # the nodes that are in none of `inner`
    free: int = 0
    faulty: int = 0
    lit: int = 0
    nodes: int = 0
    spares: int = 0
    picture: SafeString | None = None

    @property
    def reserved(self) -> int:
        """Only a free node can stand by."""
        if self.domain and self.domain.kind in RESERVING and self.spares:
            return min(self.spares, self.free)
        return sum(branch.reserved for branch in self.inner)

    @property
    def shown(self) -> list["Branch"]:
        return self.inner[:INNER]

    @property
    def hidden(self) -> int:
        return len(self.inner[INNER:])

    def visible(self) -> Iterator["Branch"]:
        yield self
        for branch in self.shown:
            yield from branch.visible()


def fabric(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    key = request.GET.get("job", "").replace("\0", "")
    job = cluster.jobs.filter(key=key).first() if key else None
    offered = cluster.jobs.filter(nodes__gt=0).order_by("-nodes", "key").values_list("key", flat=True)[:OFFERED]
    extra = {"job": job, "asked": key, "offered": dict.fromkeys([*offered, *([key] if job else [])])}
    return render_fabric(request, cluster, dict.fromkeys(job.node_names if job else (), ()), key, **extra)


def render_fabric(
    request: HttpRequest, cluster: Cluster, lit: Mapping[str, Collection[int]], title: str, back: str = "", **extra: Any
) -> HttpResponse:
    """`lit` names the nodes that stand out, each with the chips to draw as planned. `title` names what is on them."""
    branches = _tree(cluster, lit)
    top = branches.get(request.GET.get("domain", ""))
    if top is None:
        raise Http404
    page = paged(request, top.inner, OUTER)
    drawn = [top, *(one for branch in page for one in branch.visible())]
    painter = Painter(reverse("nodes", args=[cluster.name]), sum(len(branch.tiles) for branch in drawn), lit)
    for branch in drawn:
        branch.picture = painter.draw(branch.tiles) if branch.tiles else None
    kinds = Counter(branch.domain.kind for branch in branches.values() if branch.domain)
    spanned = Counter(branch.domain.kind for branch in branches.values() if branch.domain and branch.lit)
    context = {
        "cluster": cluster,
        "top": top,
        "above": steps(top.path),
        "page": page,
        "kinds": [say(COUNTED[kind], count=count) for kind, count in kinds.items()],
        "spanned": [say(COUNTED[kind], count=count) for kind, count in spanned.items()],
        "title": title,
        "back": back,
        "lit": branches[""].lit,
        "gone": len(lit) - branches[""].lit,
    }
    return render(request, "dashboard/fabric.html", context | extra)


def _tree(cluster: Cluster, lit: Mapping[str, Collection[int]]) -> dict[str, Branch]:
    """Every domain by its path. The whole cluster is at the empty one."""
    nodes = cluster.nodes.with_npus()
    by_path: defaultdict[str, list[Any]] = defaultdict(list)
    for row in nodes.values_list("fabric", "name", "marks", "group_size", "spares", IDLE, FAULTY):
        by_path[row[0]].append(row)
    branches = {"": Branch("")}
    for path in sorted(by_path, key=natural):
        _paths, names, marks, sizes, spares, free, faulty = zip(*by_path[path], strict=True)
        chain = [branches[""]]
        for step, domain in steps(path):
            if step not in branches:
                branches[step] = Branch(step, domain)
                chain[-1].inner.append(branches[step])
            chain.append(branches[step])
        planned = (_planned(one, lit[name]) if name in lit else one for name, one in zip(names, marks, strict=True))
        chain[-1].tiles = list(map(Tile, names, planned, sizes))
        for branch in chain:
            branch.nodes += len(names)
            branch.free += sum(free)
            branch.faulty += sum(map(bool, faulty))
            branch.lit += len(lit.keys() & names)
            branch.spares = max(branch.spares, *spares)
    for branch in branches.values():
        branch.inner.sort(key=lambda inner: not inner.lit)
    return branches


def _planned(marks: str, chips: Collection[int]) -> str:
    return "".join(LETTER_OF["planned"] if chip in chips else letter for chip, letter in enumerate(marks))
