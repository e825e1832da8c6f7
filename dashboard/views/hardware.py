"""Lists of nodes and chips, and the page of one node."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard.drawing.words import describe_wiring
from dashboard.filters import ChipFilter, NodeFilter
from dashboard.models import Cluster
from dashboard.models.marks import marks_of
from dashboard.views.base import listing
from dashboard.views.domains import steps


def nodes(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    chosen = NodeFilter(request.GET, cluster.nodes.with_npus().defer("data", "labels"))
    return render(request, "dashboard/nodes.html", listing(request, cluster, chosen))


def chips(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    chosen = ChipFilter(request.GET, cluster.chips.all())
    return render(request, "dashboard/chips.html", listing(request, cluster, chosen))


def node(request: HttpRequest, cluster: Cluster, name: str) -> HttpResponse:
    row = get_object_or_404(cluster.nodes, name=name)
    marks = marks_of(row.view)
    context = {
        "cluster": cluster,
        "node": row,
        "view": row.view,
        "wiring": describe_wiring(row.view),
        "labels": sorted(row.labels.items()),
        "idle": row.free + row.stranded,
        "chips": [(chip, marks[chip.id]) for chip in row.view.chips],
        "has_slices": any(chip.slices for chip in row.view.chips),
        "domains": steps(row.fabric),
        "faults": cluster.faults.filter(node=name),
        "findings": cluster.findings.filter(node=name),
    }
    return render(request, "dashboard/node.html", context)
