"""Why a cluster's rows are not current. Stored as reasons, so that each reader gets their own language."""

from allocator.model.reason import Code
from allocator.model.words import gettext_noop as _

NO_WORKER = Code("sync-no-worker", _("No worker is syncing this cluster. Check that the sync worker and beat run."))
