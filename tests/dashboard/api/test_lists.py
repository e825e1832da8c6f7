import pytest

import allocator
from dashboard.models import Cluster
from dashboard.sync import store

LISTS = ["nodes", "chips", "jobs", "faults", "findings"]


@pytest.fixture
def get(viewer_client, prod):
    def get(path, status=200, **options):
        answer = viewer_client.get(f"/api/v1/clusters/{path}", **options)
        assert answer.status_code == status, answer.text
        return answer.json()

    return get


def test_clusters_say_how_current_they_are(get):
    Cluster.objects.create(name="new", source="live", created_at="2020-01-01T00:00Z")
    new, prod = get("")["results"]
    assert (prod, prod["sync_error"], prod["stale"]) == (get("prod/"), "", False)
    assert prod["synced_at"]
    assert (new["synced_at"], new["stale"]) == (None, True)
    assert "No worker" in new["sync_error"]


def test_nodes_are_those_of_the_python_interface(get, objects):
    nodes = allocator.read_cluster(objects).as_dict()["nodes"]
    assert get("prod/nodes/")["results"] == nodes
    assert [get(f"prod/nodes/{node['name']}/") for node in nodes] == nodes


def test_a_broken_chip_is_listed_with_who_is_on_it(get):
    [chip] = get("prod/chips/?healthy=false")["results"]
    assert (chip["node"], chip["id"], chip["group"], chip["jobs"]) == ("ring.example", 1, 0, ["team/train"])
    [fault] = get("prod/faults/")["results"]
    assert (fault["node"], fault["chip"], fault["breaking"], fault["jobs"]) == ("ring.example", 1, True, ["team/train"])
    assert fault["meaning"]


def test_waiting_jobs_come_first(get):
    jobs = get("prod/jobs/")["results"]
    assert [(job["key"], job["state"]) for job in jobs] == [
        ("team/big", "waiting"),
        ("team/serve", "running"),
        ("team/train", "running"),
    ]
    assert (jobs[2]["holdings"][0]["chips"], jobs[2]["blocker"]) == ([0, 1], None)


@pytest.mark.parametrize(
    ("query", "count"),
    [("nodes/?faulty=true", 1), ("nodes/?q=mesh,sliced", 2), ("chips/?mark=sliced", 1), ("jobs/?state=running", 2)],
)
def test_a_filter_means_what_it_does_on_the_page(get, viewer_client, query, count):
    assert get(f"prod/{query}")["count"] == count
    assert viewer_client.get(f"/clusters/prod/{query}").context["page"].paginator.count == count


def test_pages_follow_one_another(get):
    first = get("prod/chips/?page_size=20")
    second = get(first["next"].partition("/clusters/")[2])
    assert (first["count"], second["next"]) == (24, None)
    assert first["results"] + second["results"] == get("prod/chips/")["results"]


@pytest.mark.parametrize("rows", LISTS)
def test_a_list_has_only_its_own_clusters_rows_and_only_once_they_are_whole(get, rows):
    store.load("empty", [])
    assert get(f"empty/{rows}/")["count"] == 0
    Cluster.objects.update(synced_at=None)
    page = get(f"prod/{rows}/")
    assert (page["count"], page["synced_at"]) == (0, None)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("absent/", 404, "no cluster named absent"),
        ("absent/chips/", 404, "no cluster named absent"),
        ("prod/nodes/absent/", 404, "No Node"),
        ("prod/gpus/", 404, "no such route"),
        ("prod/nodes/?page=9", 404, "Invalid page"),
        ("prod/chips/?healthy=flase", 400, "flase is not one of the available choices"),
        ("prod/nodes/a%00/", 400, "NUL"),
    ],
)
def test_a_bad_request_says_why(get, path, status, cause):
    assert cause in str(get(path, status))


@pytest.mark.parametrize(
    ("body", "cause"),
    [("{", "JSON parse error"), ("[" * 100_000, "nested too deeply"), (" " * (9 << 20), "larger than 8 MB")],
    ids=["broken", "deep", "large"],
)
def test_a_body_that_cannot_be_read_is_refused(operator_client, prod, body, cause):
    answer = operator_client.post("/api/v1/clusters/prod/plans/", body, "application/json")
    assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)
