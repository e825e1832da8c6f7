from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard import models, tasks
from dashboard.celery import app
from dashboard.sync.beat import MOST_WAITING, Scheduler
from dashboard.sync.lease import Lease

pytestmark = pytest.mark.django_db


def drain():
    with app.connection_for_write() as connection:
        return connection.default_channel.queue_purge("sync")


def test_an_hour_without_a_worker_leaves_no_pile():
    drain()
    scheduler = Scheduler(app)
    for _ in range(3600 // 3):
        scheduler.apply_entry(scheduler.schedule[tasks.start_syncs.name])
    assert drain() == MOST_WAITING


def test_only_clusters_without_a_writer_get_a_task():
    drain()
    held, _, _ = (models.Cluster.objects.create(name=name, source=name) for name in ("live", "demo", "dump"))
    Lease(held.pk).acquire()
    tasks.start_syncs()
    assert drain() == 1


def test_a_cluster_whose_worker_died_says_so():
    long_ago = timezone.now() - timedelta(minutes=1)
    row = models.Cluster(source="live", synced_at=long_ago, lease_until=long_ago)
    assert "No worker is syncing" in row.sync_error
    row.source = "dump"
    assert row.sync_error == ""
