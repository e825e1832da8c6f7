import pytest

from allocator import read_cluster
from allocator.model.fabric import domains_of
from benchmarks.generate import generate


@pytest.mark.parametrize(
    ("fabric", "kinds"),
    [(None, []), ("switch", ["switch"]), ("super-node", ["super-pod"]), ("levels", ["level", "leaf"])],
)
def test_a_generated_cluster_has_the_size_and_fabric_asked_for(fabric, kinds):
    cluster = read_cluster(generate(70, pods=333, fabric=fabric).objects())
    assert (len(cluster.nodes), len(list(cluster.pods()))) == (70, 333)
    assert all([one.kind for one in domains_of(node, cluster.settings)] == kinds for node in cluster.nodes.values())
