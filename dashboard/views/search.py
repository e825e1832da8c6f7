"""One box for any node, job, pod or chip."""

import re

from django import forms
from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from dashboard.analysis.models import with_blockers
from dashboard.models import Cluster

SHOWN = 20
# `n1/3`, `n1 chip 3`, `n1:3` and `n1 Ascend910-3`
CHIP = re.compile(r"(?P<node>[^\s/:#]+)[\s/:#]+(?:chip\s*|芯片\s*|\w+-)?(?P<chip>[0-9]{1,4})", re.IGNORECASE)


class SearchForm(forms.Form):
    q = forms.CharField(max_length=320)


def search(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    form = SearchForm(request.GET)
    text = form.cleaned_data["q"] if form.is_valid() else ""
    context = {"cluster": cluster, "searched": request.GET.get("q", "")}
    if not text:
        return render(request, "dashboard/search.html", context)
    named = CHIP.fullmatch(text)
    if named and (chip := cluster.chips.filter(node=named["node"].lower(), number=named["chip"]).first()):
        return redirect(f"{reverse('node', args=[cluster.name, chip.node])}#chip-{chip.number}")
    listed = with_blockers(cluster.jobs.defer("remarks"))
    nodes = list(cluster.nodes.filter(name__icontains=text).defer("data", "labels")[: SHOWN + 1])
    jobs = list(listed.filter(key__icontains=text)[: SHOWN + 1])
    if not nodes and not jobs:
        # Only a job's holdings name its pods.
        pods = Q(pods__icontains=f'/{text}"') | Q(pods__icontains=f'"{text}"')
        jobs = list(listed.alias(pods=Cast("holdings", TextField())).filter(pods)[: SHOWN + 1])
    exact = [("node", node.name) for node in nodes if node.name == text.lower()]
    exact += [("job", job.key) for job in jobs if text.lower() in (job.key, job.name)]
    found = exact or [*(("node", node.name) for node in nodes), *(("job", job.key) for job in jobs)]
    if len(found) == 1:
        return redirect(found[0][0], cluster.name, found[0][1])
    return render(request, "dashboard/search.html", context | {"nodes": nodes, "jobs": jobs, "shown": SHOWN})
