"""Slow questions run as Celery tasks, with progress and a way to cancel.

@work.task
def count(progress: Progress, upto: int) -> Json: ...

run = work.start(count, request.user, upto=3)  # a page shows it with planner/_work.html
"""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, Protocol

from celery import Task, shared_task
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from kombu.exceptions import OperationalError

from allocator.model.errors import InputError
from dashboard.models import Cluster, Source
from planner.models import Work, pack

Asker = AbstractBaseUser | AnonymousUser

REPORT_EVERY = 0.25  # seconds
SLOW = timedelta(milliseconds=300)
REST = 4  # times its duration, before a question is asked again
RETRY_AFTER = timedelta(seconds=10)
SHARED_FOR = timedelta(minutes=1)
KEPT_FOR = timedelta(hours=1)  # shared runs, which nothing else points at

logger = logging.getLogger(__name__)


class Progress(Protocol):
    """Told how much is done, as a count or a fraction. It raises once the run has been cancelled."""

    def __call__(self, done: float, total: float = 1, /) -> None: ...


class Cancelled(Exception):
    pass


def task(function: Callable[..., Any]) -> "Task[..., None]":
    """Make a task of a function that takes `progress` and JSON arguments, and returns JSON."""

    def run(work_id: str, language: str, arguments: dict[str, Any]) -> None:
        # A message that is delivered twice, or after a cancel, finds nothing to claim.
        if not Work.objects.filter(pk=work_id, state=Work.State.QUEUED).update(state=Work.State.RUNNING):
            return
        with translation.override(language):
            try:
                result = function(_reporter(work_id), **arguments)
                _update(work_id, state=Work.State.DONE, packed=pack(result))
            except Cancelled:
                pass
            except InputError as error:
                _update(work_id, state=Work.State.FAILED, error=str(error))
            except Exception:
                logger.exception("%s failed", function.__name__)
                _update(work_id, state=Work.State.FAILED, error=_("Ringside failed here. The worker's log says why."))

    return shared_task(name=f"{function.__module__}.{function.__name__}")(run)


def start(question: "Task[..., None]", user: Asker, **arguments: Any) -> Work:
    return send(Work.objects.create(user_id=user.pk), question, arguments)


def shared(question: "Task[..., None]", user: Asker, row: Cluster, **arguments: Any) -> Work:
    """One run serves all who ask the same of a cluster. The task gets the cluster's key as `cluster`."""
    digest = _digest(question, row, arguments)
    last = Work.objects.filter(question=digest).first()
    if last and _serves(last, row):
        return last
    return send(_open(digest, user, row), question, {"cluster": row.pk, **arguments})


def at_once(question: "Task[..., None]", user: Asker, row: Cluster) -> Work:
    """For the REST API, which cannot show progress. Where the question is slow, a recent answer stands in."""
    last = last_answer(question, row)
    if last and last.revision == row.revision:
        return last
    if last and row.source != Source.DUMP and last.duration > SLOW and timezone.now() - last.updated_at < SHARED_FOR:
        shared(question, user, row)
        return last
    work = _open(_digest(question, row, {}), user, row)
    question(str(work.pk), translation.get_language(), {"cluster": row.pk})
    work.refresh_from_db()
    return work


def followed(request: HttpRequest, question: "Task[..., None]", row: Cluster, **arguments: Any) -> Work:
    """The run that a page was waiting for (`?run=`), whatever came of it, or else the shared one."""
    runs = Work.objects.filter(question=_digest(question, row, arguments))
    with suppress(ValidationError, Work.DoesNotExist):
        return runs.get(pk=request.GET.get("run", ""))
    return shared(question, request.user, row, **arguments)


def last_answer(question: "Task[..., None]", row: Cluster, **arguments: Any) -> Work | None:
    """The latest shared run that came to an end, to show while a newer one is under way."""
    return Work.objects.filter(question=_digest(question, row, arguments), state=Work.State.DONE).first()


def cancel(work: Work) -> None:
    _update(str(work.pk), state=Work.State.CANCELLED)


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which fills this stretch of the whole."""
    return lambda done, total=1, /: progress(start + (end - start) * done / total)


def give_up(work: Work) -> None:
    _update(str(work.pk), state=Work.State.FAILED, error=_("No worker finished this. Check that one is running."))


def _digest(question: "Task[..., None]", row: Cluster, arguments: dict[str, Any]) -> str:
    asked = question.name, row.pk, row.created_at, translation.get_language(), sorted(arguments.items())
    return hashlib.sha256(repr(asked).encode()).hexdigest()


def _open(digest: str, user: Asker, row: Cluster) -> Work:
    Work.objects.exclude(question="").filter(created_at__lt=timezone.now() - KEPT_FOR).only("pk").delete()
    return Work.objects.create(user_id=user.pk, question=digest, revision=row.revision)


def _serves(work: Work, row: Cluster) -> bool:
    """A large cluster never stands still, so there an answer lasts in proportion to what it cost."""
    if work.state == Work.State.FAILED:
        return timezone.now() - work.updated_at < RETRY_AFTER
    if work.state != Work.State.DONE:
        return not work.finished and not work.lost
    lasts = min(work.duration * REST, SHARED_FOR)
    return work.revision == row.revision or (row.source != Source.DUMP and timezone.now() - work.updated_at < lasts)


def send(work: Work, question: "Task[..., None]", arguments: dict[str, Any]) -> Work:
    try:
        question.delay(str(work.pk), translation.get_language(), arguments)
    except (OperationalError, OSError):
        logger.exception("%s could not be queued", question.name)
        _update(str(work.pk), state=Work.State.FAILED, error=_("The task queue cannot be reached."))
    work.refresh_from_db()
    return work


def _update(work_id: str, **fields: Any) -> bool:
    """False once the run is over, which is how a task learns that it was cancelled."""
    return bool(Work.objects.filter(pk=work_id, state__in=Work.OPEN).update(updated_at=timezone.now(), **fields))


def _reporter(work_id: str) -> Progress:
    due = 0.0

    def progress(done: float, total: float = 1) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + REPORT_EVERY
            if not _update(work_id, percent=min(100, int(100 * done / total)) if total else None):
                raise Cancelled

    return progress
