"""Dumps and ConfigMaps that other people wrote, where the folder that holds them is beside the checkout."""

import json
from pathlib import Path

import pytest

from allocator import read_cluster
from allocator.model.hami_defaults import SHIPPED_DEVICES
from allocator.readers.documents import DUMP, parse

SAMPLES = Path(__file__).parents[5] / "shared" / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not part of the project")


def read(folder, name):
    cluster = read_cluster(parse((SAMPLES / folder / name).read_bytes(), name, DUMP))
    assert not cluster.problems
    return cluster


def figures(node):
    def where(test):
        return [chip["id"] for chip in node["chips"] if test(chip)]

    return {
        "name": node["name"],
        "chips": len(node["chips"]),
        "node_status": node["host_status"],
        "unhealthy": where(lambda chip: chip["healthy"] is False),
        "network_unhealthy": where(lambda chip: chip["network_healthy"] is False),
        "manually_isolated": where(lambda chip: chip["isolated"]),
        "listed_free": where(lambda chip: chip["listed_free"]),
        "used": where(lambda chip: chip["holders"]),
        "vnpu_chips": where(lambda chip: chip["slices"]),
    }


def test_every_dump_agrees_with_its_index():
    for entry in json.loads((SAMPLES / "state" / "index.json").read_text()):
        nodes = read("state", entry["file"]).as_dict()["nodes"]
        for node, labelled in zip(nodes, entry["nodes"], strict=True):
            assert figures(node).items() >= labelled.items(), entry["file"]
            assert not node["problems"]


def test_device_configmaps_of_three_releases():
    old, later, newest = (
        read("config", f"hami-scheduler-device-v{release}.yaml").settings.hami_devices
        for release in ("2.5.1", "2.8.3", "2.10.0")
    )
    assert old.old_layout
    assert later.old_layout
    assert {model.chip_name: model.word for model in old.models}["910B3"] == "Ascend910B"
    assert newest == SHIPPED_DEVICES


@pytest.mark.parametrize(("release", "prefers"), [("6.0.0", False), ("26.1.0", True)])
def test_mindcluster_as_it_ships(release, prefers):
    volcano = read("config", f"volcano-scheduler-configmap-mindcluster-v{release}.yaml").settings.volcano
    settings = volcano.mindcluster
    assert (settings.release, settings.super_pod_size, settings.prefer_previous_node) == (None, 48, prefers)
    assert volcano.scorers[1:] == ("nodeorder",)


def test_the_other_configmaps():
    share = read("config", "volcano-scheduler-configmap-deviceshare.yaml").settings.volcano.deviceshare
    assert (share.hami_vnpus, share.policy, share.weight) == (True, "binpack", 0)
    switches = read("config", "basic-tor-node-cm.yaml").settings.switches
    assert (switches.single_layer, switches.servers_per_switch, len(switches.switches)) == (False, 4, 4)
    assert not read("config", "hami-device-node-config.yaml").nodes  # the node's own annotation shows its effect
