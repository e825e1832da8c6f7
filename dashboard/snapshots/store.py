"""Taking and opening snapshots. Both take seconds on a large cluster, so they belong in a task."""

import gzip
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from io import BytesIO

import msgspec

import allocator
from allocator.model.cluster import Cluster
from allocator.model.reason import Json
from dashboard import models
from dashboard.snapshots.models import Snapshot
from dashboard.sync.current import objects_of


def take(row: models.Cluster) -> Snapshot:
    """A snapshot of the cluster as it stands. The last one serves again while nothing has changed."""
    row.refresh_from_db()
    same = row.snapshots.filter(revision=row.revision).first()
    # While syncing fails, what is stored is older than the clock.
    moment = row.synced_at or row.created_at
    return same or row.snapshots.create(revision=row.revision, taken_at=moment, body=pack(objects_of(row)))


def pack(objects: Iterable[Json]) -> bytes:
    packed = BytesIO()
    with gzip.open(packed, "wb", compresslevel=6) as file:
        file.writelines(msgspec.json.encode(thing) + b"\n" for thing in objects)
    return packed.getvalue()


def open_snapshot(snapshot: Snapshot) -> Cluster:
    return _read(snapshot.pk, snapshot.taken_at)


@lru_cache(maxsize=2)
def _read(pk: int, taken_at: datetime) -> Cluster:
    """Each step of a scenario opens its snapshot again, so the latest are kept."""
    body = Snapshot.objects.values_list("body", flat=True).get(pk=pk, taken_at=taken_at)
    with gzip.open(BytesIO(body)) as file:
        return allocator.read_cluster(map(msgspec.json.decode, file))
