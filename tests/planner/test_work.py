from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from allocator.model.errors import InputError
from dashboard.models import Cluster
from planner import work
from planner.models import Work


@work.task
def count(progress, upto, cluster=None):
    if upto < 0:
        raise InputError("It cannot count backwards.")
    progress(1, upto)
    return {"counted": upto, "half": 1 / upto}


@work.task
def cancelled_midway(progress):
    work.cancel(Work.objects.get())
    progress(1, 2)
    Work.objects.update(error="it went on")


@pytest.fixture
def row(db):
    return Cluster.objects.create(name="lab", source="live")


def test_a_result_is_stored(eager, operator):
    run = work.start(count, operator, upto=4)
    assert (run.state, run.percent, run.result["counted"]) == ("done", 25, 4)


@pytest.mark.parametrize(("upto", "error"), [(-1, "It cannot count backwards."), (0, "Ringside failed here.")])
def test_a_failure_says_why(eager, operator, upto, error):
    run = work.start(count, operator, upto=upto)
    assert run.state == "failed"
    assert run.error.startswith(error)


def test_a_task_stops_at_its_next_report_once_cancelled(eager, operator):
    run = work.start(cancelled_midway, operator)
    assert (run.state, run.error, run.result) == ("cancelled", "", None)


def test_a_message_delivered_again_does_nothing(eager, operator):
    run = work.start(count, operator, upto=4)
    count.delay(str(run.pk), "en", {"upto": 5})
    assert Work.objects.get().result["counted"] == 4


def test_an_answer_is_shared_until_the_cluster_changes(eager, row, operator, viewer):
    first = work.shared(count, operator, row, upto=4)
    Work.objects.update(
        created_at=timezone.now() - timedelta(minutes=3), updated_at=timezone.now() - timedelta(minutes=2)
    )
    assert work.shared(count, viewer, row, upto=4) == first
    assert work.shared(count, viewer, row, upto=5) != first
    row.revision += 1
    assert work.shared(count, viewer, row, upto=4) != first


def test_a_costly_answer_outlasts_a_change(eager, row, operator):
    first = work.shared(count, operator, row, upto=4)
    Work.objects.update(created_at=timezone.now() - timedelta(seconds=10))
    row.revision += 1
    assert work.shared(count, operator, row, upto=4) == first


@work.task
def revision(progress, cluster):
    return Cluster.objects.get(pk=cluster).revision


def test_the_api_waits_for_a_quick_answer_and_not_for_a_slow_one(eager, row, operator):
    def after_a_change(took):
        Work.objects.update(created_at=F("updated_at") - timedelta(seconds=took))
        row.revision += 1
        row.save()
        return work.at_once(revision, operator, row).result

    assert [after_a_change(0), after_a_change(0.1), after_a_change(5)] == [1, 2, 2]


def test_the_page_follows_a_run_and_cancels_it(operator, operator_client, viewer_client):
    run = Work.objects.create(user=operator, state="running", percent=40)
    url = reverse("planner:work", args=[run.pk])
    assert 'value="40"' in viewer_client.get(url).text
    assert viewer_client.post(url).status_code == 403
    assert "finished" in operator_client.post(url)["HX-Trigger"]
    assert Work.objects.get().state == "cancelled"


def test_a_run_whose_worker_died_ends_in_a_failure(operator_client):
    run = Work.objects.create(state="running", updated_at=timezone.now() - timedelta(minutes=6))
    assert operator_client.get(reverse("planner:work", args=[run.pk])).status_code == 286
    assert Work.objects.get().error.startswith("No worker finished this")
