"""How other apps record something exactly once for each batch, such as history and findings."""

import logging
from collections.abc import Callable

from django.db import Error

from dashboard import models
from dashboard.sync.bulk import Write
from dashboard.sync.changes import Change

Hook = Callable[[models.Cluster, Change], Write | None]

logger = logging.getLogger(__name__)
_hooks: list[Hook] = []


def register(hook: Hook) -> Hook:
    """Call this hook before each batch's transaction, with the cluster's row as it was after the last one.

    It does its thinking then, and returns a write or None. The write runs inside the transaction, after the batch's
    own, and so is committed with them or not at all. A batch comes every few seconds even when nothing has changed.
    """
    _hooks.append(hook)
    return hook


def prepare(row: models.Cluster, change: Change) -> list[Write]:
    writes = []
    for hook in _hooks:
        try:
            writes.append(hook(row, change))
        except Error:
            raise
        except Exception:
            # The same batch would fail again, and the pages would stop for the sake of a side record.
            logger.exception("%s failed on a batch of %s", hook, row)
    return [write for write in writes if write]
