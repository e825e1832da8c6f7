"""The tasks that keep findings and blockers current on clusters that change."""

import time
from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from dashboard import models
from dashboard.analysis.keep import SETTLING, keeper_of
from dashboard.analysis.models import Analysis
from dashboard.sync.current import cluster_of

LONGEST_RUN = timedelta(minutes=2)  # after which a run is taken to have died with its worker
REST = 6  # times as long as a run took, so that a large cluster that always changes takes little of a core


@shared_task
def start_analyses() -> None:
    """Things age even when nothing changes, so a quiet cluster is checked too, but less often."""
    now = timezone.now()
    due = ~Q(analysis__revision=F("revision")) | Q(analysis__checked_at__lt=now - SETTLING)
    rows = models.Cluster.objects.exclude(source=models.Source.DUMP).exclude(synced_at=None)
    for pk in rows.filter(Q(analysis=None) | due & Q(analysis__busy_until__lte=now)).values_list("pk", flat=True):
        analyse.apply_async((pk,), expires=SETTLING.seconds)


@shared_task
def analyse(cluster_id: int) -> None:
    row = models.Cluster.objects.filter(pk=cluster_id).first()
    if row is None:
        return
    mine = Analysis.objects.filter(pk=Analysis.objects.get_or_create(cluster=row)[0].pk)
    claim = timezone.now() + LONGEST_RUN
    if not mine.filter(busy_until__lte=timezone.now()).update(busy_until=claim):
        return
    started = time.thread_time()
    # Ages are counted up to the last sync, or a cluster that cannot be reached would seem to have all its plugins dead.
    write = keeper_of(row.pk, row.created_at).prepare(row, cluster_of(row, pulses=True), row.synced_at, row.revision)
    rest = min(timedelta(seconds=REST * (time.thread_time() - started)), SETTLING)
    with transaction.atomic():
        if mine.filter(busy_until=claim).update(busy_until=timezone.now() + rest):
            write()
