"""News of faults and findings for an admin's webhooks: queued with the episode, and sent with retries."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import requests
from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.urls import get_script_prefix, reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from allocator.doctor.finding import Severity
from allocator.model.reason import Json
from dashboard.analysis.models import Analysis, Finding
from dashboard.history import words
from dashboard.history.models import Delivery, Episode, Webhook
from dashboard.history.serializers import EpisodeSerializer
from dashboard.models import Cluster

TIMEOUT = 5  # seconds
LONGEST_RUN = timedelta(seconds=10)
RETRY_AFTER = tuple(timedelta(minutes=minutes) for minutes in (0.5, 1, 5, 15, 60, 180, 480))
CLAIM = timedelta(minutes=1)  # after which a delivery is taken to have died with its worker


def announce_faults(row: Cluster, faults: Sequence[Episode]) -> None:
    def news(fault: Episode) -> Json:
        text = f"{words.place(fault.node, fault.chip)}: {words.what(fault)}"
        return _news(row, "fault", text, "history:faults") | {"fault": EpisodeSerializer(fault).data}

    for webhook in _webhooks(row).filter(faults=True) if faults else ():
        _queue(webhook, map(news, faults))


def announce_findings(row: Cluster, findings: list[Finding]) -> None:
    def news(finding: Finding) -> Json:
        return _news(row, "finding", str(finding.finding.message), "findings") | {"finding": finding.as_dict()}

    # What the first check finds is no news.
    if Analysis.objects.filter(cluster=row, checked_at__isnull=False).exists():
        for webhook in _webhooks(row).exclude(findings=""):
            _queue(webhook, (news(one) for one in findings if one.rank <= Severity(webhook.findings).rank))


def announce_test(webhook: Webhook) -> None:
    _queue(webhook, ({"event": event, "text": _("Ringside can reach this webhook.")} for event in ["test"]))


def deliver_due() -> None:
    """A webhook that fails is left alone for the rest of the run, so that it cannot hold up the others."""
    deadline, failing = timezone.now() + LONGEST_RUN, set[int]()
    while (now := timezone.now()) < deadline:
        due = Delivery.objects.filter(due_at__lte=now).exclude(webhook__in=failing)
        if (delivery := due.select_related("webhook").order_by("created_at").first()) is None:
            return
        if due.filter(pk=delivery.pk).update(due_at=now + CLAIM, attempts=F("attempts") + 1):
            error = _post(delivery)
            again = timezone.now() + RETRY_AFTER[delivery.attempts] if delivery.attempts < len(RETRY_AFTER) else None
            Delivery.objects.filter(pk=delivery.pk).update(
                delivered=not error, error=error, due_at=again if error else None
            )
            failing.update([delivery.webhook_id] if error else [])


def _post(delivery: Delivery) -> str:
    """What went wrong, without the address, which is often a secret."""
    key = str(delivery.pk)
    try:
        with requests.post(
            delivery.webhook.url,
            json={"id": key, **delivery.payload},
            headers={"Idempotency-Key": key},
            timeout=TIMEOUT,
            allow_redirects=False,
            stream=True,  # the answer's body is never read
        ) as answer:
            return "" if 200 <= answer.status_code < 300 else f"HTTP {answer.status_code}"
    except (requests.RequestException, ValueError) as error:
        return type(error).__name__


def _webhooks(row: Cluster) -> QuerySet[Webhook]:
    return Webhook.objects.filter(Q(cluster=row) | Q(cluster=None))


def _news(row: Cluster, event: str, text: str, page: str) -> Json:
    # The public address has the path prefix, which `reverse` adds in some threads only.
    path = reverse(page, args=[row.name]).removeprefix(get_script_prefix())
    address = f"{settings.PUBLIC_URL.rstrip('/')}/{path}" if settings.PUBLIC_URL else None
    return {"event": event, "cluster": row.name, "text": f"[{row.name}] {text}", "url": address}


def _queue(webhook: Webhook, news: Iterable[Json]) -> None:
    """`news` is worded as it is read, in the webhook's language."""
    with translation.override(webhook.language):
        Delivery.objects.bulk_create([Delivery(webhook=webhook, payload=one) for one in news])
