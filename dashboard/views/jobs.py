"""Who holds which chips, and who waits."""

from collections import defaultdict

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from dashboard.analysis.models import with_blockers
from dashboard.filters import JobFilter
from dashboard.models import Cluster, Job
from dashboard.views.base import listing, paged

DRAWN = 12  # servers on a page
FAULTS = FINDINGS = 10


def jobs(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    context = listing(request, cluster, JobFilter(request.GET, with_blockers(cluster.jobs.defer("remarks"))))
    states = dict(cluster.jobs.order_by().values_list("state").annotate(count=Count("*")))
    return render(request, "dashboard/jobs.html", context | {state: states.get(state, 0) for state in Job.State.values})


def job(request: HttpRequest, cluster: Cluster, key: str) -> HttpResponse:
    row = get_object_or_404(with_blockers(cluster.jobs.all()), key=key)
    by_node = defaultdict(list)
    for holding in row.holdings:
        by_node[holding["node"]].append(holding)
    page = paged(request, sorted(by_node), DRAWN)
    servers = [
        {
            "view": node.view,
            "pods": by_node[node.name],
            "chips": [c for pod in by_node[node.name] for c in pod["chips"]],
        }
        for node in cluster.nodes.filter(name__in=page.object_list).only("cluster", "name", "data")
    ]
    context = {
        "cluster": cluster,
        "job": row,
        "page": page,
        "servers": servers,
        "faults": [fault for fault in cluster.faults.filter(node__in=by_node, job_count__gt=0) if key in fault.jobs][
            :FAULTS
        ],
        "findings": cluster.findings.about_job(key)[:FINDINGS],
    }
    return render(request, "dashboard/job.html", context)
