"""Each page comes at once, and then asks for the part that waits for Prometheus."""

from time import time

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from allocator.model.catalogue import Family, Wiring
from allocator.model.masks import ids
from allocator.model.reason import Json
from dashboard.history.models import Kind
from dashboard.models import Cluster
from dashboard.sync.current import cluster_of
from dashboard.utilisation import prometheus
from dashboard.utilisation.holders import IDLE_BELOW, holders
from dashboard.utilisation.models import Prometheus
from dashboard.views.base import paged

WINDOWS = {
    "15m": (900, gettext_lazy("15 minutes")),
    "1h": (3600, gettext_lazy("1 hour")),
    "6h": (6 * 3600, gettext_lazy("6 hours")),
    "24h": (24 * 3600, gettext_lazy("24 hours")),
}


def utilisation(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    return render(request, "utilisation/page.html", {"cluster": cluster})


def of_holders(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    seconds, span = WINDOWS.get(request.GET.get("over", ""), WINDOWS["1h"])
    context: Json = {"cluster": cluster, "windows": WINDOWS, "seconds": seconds, "span": span}
    peaks = {}
    try:
        peaks = prometheus.peaks(_source(cluster), seconds)
    except prometheus.Unknown as why:
        context["unknown"] = why
    since = time() - seconds
    recent = cluster.episodes.open().filter(kind=Kind.HOLD, began__gt=since, began_seen=True)
    found = holders(cluster_of(cluster), peaks, set(recent.values_list("namespace", "name")), since)
    context |= {"found": found, "page": paged(request, found.jobs), "below": IDLE_BELOW}
    return render(request, "utilisation/_holders.html", context)


def of_node(request: HttpRequest, cluster: Cluster, name: str) -> HttpResponse:
    node = cluster_of(cluster).nodes.get(name)
    if node is None or node.hardware is None:
        raise Http404
    context: Json = {"cluster": cluster}
    try:
        found, at = prometheus.readings(_source(cluster), filter(None, (node.name, node.address)))
    except prometheus.Unknown as why:
        context["unknown"] = why
    else:
        product = node.hardware.product
        context |= {
            "chips": [(chip, found.get(chip, prometheus.Reading())) for chip in ids(node.hardware.chips)],
            "at": at,
            "power_by_card": product.family is Family.I310P and product.wiring is Wiring.CARD,
        }
    return render(request, "utilisation/_figures.html", context)


def _source(cluster: Cluster) -> Prometheus:
    source = Prometheus.objects.filter(cluster=cluster).first()
    if source is None:
        raise prometheus.Unknown(_("No Prometheus address is set for this cluster."))
    return source
