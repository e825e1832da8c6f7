import pytest
import yaml
from django.urls import reverse
from msgspec.structs import replace

import allocator
from allocator.model.catalogue import Template
from allocator.model.hami_defaults import SHIPPED_DEVICES
from allocator.model.settings import HamiDevices
from dashboard.demo.servers import HAMI
from dashboard.demo.world import World
from dashboard.sync.store import load
from dashboard.vnpu.drafts import draft_changes, drafts_for
from dashboard.vnpu.export import config_map
from dashboard.vnpu.models import DraftSet
from tests.servers import ROOT

LIST, ADD = reverse("admin:vnpu_draftset_changelist"), reverse("admin:vnpu_draftset_add")
WORD = "Ascend910B3"
EIGHTH = ("vir02_1c_8g", 8192, 2, 1)
OWN = replace(HAMI.hami, cores=16, templates=(Template("vir05_1c_16g", 16000, 5, 1), Template("half", 32768, 8, 3)))


def read_back(text):
    return allocator.read_cluster([yaml.safe_load(text)]).settings.hami_devices


@pytest.fixture
def lab(db):
    world = World()
    world.add(HAMI, "n1")
    others = [thing for thing in world.objects() if thing["metadata"]["name"] != "hami-scheduler-device"]
    return load("lab", [*others, yaml.safe_load(config_map(HamiDevices((OWN,), old_layout=True)))])


def save(client, *templates, cluster=None, word=WORD):
    form = {"word": word, "cluster": cluster.pk if cluster else ""}
    form |= {"drafts-TOTAL_FORMS": len(templates) + 1, "drafts-INITIAL_FORMS": 0, f"drafts-{len(templates)}-cpus": 0}
    for row, values in enumerate(templates):
        form |= dict(
            zip((f"drafts-{row}-{field}" for field in ("name", "memory_mb", "cores", "cpus")), values, strict=True)
        )
    return client.post(ADD, form)


def test_shows_how_a_cluster_differs_from_the_built_in_templates(admin_client, lab):
    page = admin_client.get(LIST)
    table = next(table for table in page.context["hami"] if table["word"] == WORD)
    assert dict(zip(table["names"], (cell[1] for cell in table["rows"][1]["cells"]), strict=True)) == {
        "vir05_1c_16g": "changed",
        "vir10_3c_32g": "removed",
        "half": "added",
    }
    assert "vir04_3c_ndvpp" in page.text


def test_a_draft_starts_from_the_chosen_source(admin_client, lab):
    assert 'value="vir10_3c_32g"' in admin_client.get(ADD, {"word": WORD}).text
    assert 'value="half"' in admin_client.get(ADD, {"word": WORD, "cluster": lab.pk}).text


@pytest.mark.parametrize(
    ("templates", "reason"),
    [
        ([("big", 65537, 5, 1)], "big takes 65,537 MB, but Ascend910B3 chips have 65,536 MB."),
        ([("big", 100, 21, 1)], "big takes 21 AI cores, but Ascend910B3 chips have 20."),
        ([("big", 100, 5, 8)], "big takes 8 AI CPUs, but Ascend910B3 chips have 7."),
        ([EIGHTH, EIGHTH], "Ascend910B3 already has a template named vir02_1c_8g."),
        ([("a: b", 100, 5, 1)], "Use letters, digits"),
        ([("none", 0, 5, 1)], "greater than or equal to 1"),
    ],
)
def test_refuses_a_draft_with_the_reason(admin_client, templates, reason):
    assert reason in save(admin_client, *templates).text
    assert not DraftSet.objects.exists()


def test_a_clusters_drafts_meet_its_own_limits(admin_client, lab):
    assert "chips have 16." in save(admin_client, ("wide", 100, 18, 1), cluster=lab).text
    assert "has no Ascend310P" in save(admin_client, EIGHTH, cluster=lab, word="Ascend310P").text


def test_mindclusters_models_cannot_be_drafted(admin_client):
    assert "910B3 is not one of the available choices" in save(admin_client, EIGHTH, word="910B3").text


def test_a_model_has_one_set_for_each_cluster_and_one_for_all(admin_client, lab):
    for cluster in (None, lab):
        assert save(admin_client, EIGHTH, cluster=cluster).status_code == 302
        assert "already" in save(admin_client, EIGHTH, cluster=cluster).text


def test_a_clusters_own_drafts_come_first(admin_client, lab):
    assert draft_changes(lab) == []
    save(admin_client, ("own", 100, 1, 1), cluster=lab)
    save(admin_client, EIGHTH)
    save(admin_client, EIGHTH, word="Ascend310P")
    templates = [{"name": "own", "memory_mb": 100, "cores": 1, "cpus": 1}]
    assert draft_changes(lab) == [{"type": "set-templates", "model": WORD, "templates": templates}]
    assert drafts_for(None)[WORD] == (Template(*EIGHTH),)


def test_the_export_reads_back_with_the_drafts_in_the_clusters_layout(admin_client, lab):
    assert read_back(admin_client.get(reverse("admin:vnpu_export")).text) == SHIPPED_DEVICES
    save(admin_client, ("1e3", 16384, 4, 0), EIGHTH, cluster=lab)
    drafted = replace(OWN, templates=(Template(*EIGHTH), Template("1e3", 16384, 4)))
    exported = admin_client.get(reverse("admin:vnpu_export", args=["lab"])).text
    assert read_back(exported) == HamiDevices((drafted,), old_layout=True)


def test_drafts_too_large_for_a_cluster_are_not_exported_for_it(admin_client, lab):
    save(admin_client, ("wide", 100, 18, 1))
    assert "chips have 16." in admin_client.get(reverse("admin:vnpu_export", args=["lab"]), follow=True).text


@pytest.mark.parametrize("path", sorted(ROOT.parent.glob("shared/samples/config/hami-scheduler-device-*.yaml")))
def test_a_shipped_config_survives_the_export(path):
    devices = read_back(path.read_bytes())
    assert devices.models
    assert read_back(config_map(devices)) == devices


def test_only_admins_draft_and_export(operator_client):
    assert save(operator_client, EIGHTH).status_code in (302, 403)
    assert operator_client.get(reverse("admin:vnpu_export")).status_code in (302, 403)
    assert not DraftSet.objects.exists()


def test_the_api_lists_every_source(admin_client, viewer_client, lab):
    save(admin_client, EIGHTH, cluster=lab)
    found = viewer_client.get("/api/v1/vnpu-templates/", {"model": WORD}).json()
    assert [(row["origin"], row["cluster"], row["name"], row["difference"]) for row in found["results"]] == [
        ("built-in", None, "vir05_1c_16g", "same"),
        ("built-in", None, "vir10_3c_32g", "same"),
        ("cluster", "lab", "vir05_1c_16g", "changed"),
        ("cluster", "lab", "half", "added"),
        ("draft", "lab", "vir02_1c_8g", "added"),
    ]
    assert viewer_client.get("/api/v1/vnpu-templates/", {"scheduler": "mindcluster"}).json()["count"] > 20
    assert viewer_client.get("/api/v1/vnpu-templates/", {"origin": "other"}).status_code == 400


def test_the_plan_page_tries_the_drafts_and_says_so(admin_client, lab):
    save(admin_client, EIGHTH)
    manifest = yaml.safe_dump(
        World().wait("team/ask", HAMI, 1, resources={HAMI.resource: 1, OWN.memory_resource: 8000}).manifest()
    )
    plain, drafted = (
        admin_client.post(reverse("planner:plan", args=["lab"]), {"manifest": manifest, **more}, follow=True).text
        for more in ({}, {"drafts": "on"})
    )
    notice = "Planned with the draft vNPU templates"
    assert "as a vir05_1c_16g slice" in plain
    assert notice not in plain
    assert "as a vir02_1c_8g slice" in drafted
    assert notice in drafted
