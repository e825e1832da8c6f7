"""Things go wrong around two real installations, one on each stack, each with two sync workers.

Both follow the same cluster, so a failure of its API is staged once. Every test ends in `settled`: what is stored
equals a fresh listing, and history has each fault and each pod once.
"""

import itertools
import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from tests import servers
from tests.cluster import objects
from tests.cluster.relay import Relay
from tests.cluster.ringside import Ringside, fresh_listing
from tests.servers import wait_for

STACKS = ("embedded", "production")
ROLE = next(
    thing
    for thing in yaml.safe_load_all((servers.ROOT / "deploy" / "rbac.yaml").read_text())
    if thing["kind"] == "ClusterRole"
)
NODES = [f"n{number}" for number in range(6)]


class World:
    def __init__(self, running):
        self.cluster = cluster = running.enter_context(servers.kubernetes())
        self.relay = running.enter_context(Relay(cluster))
        self.account = cluster.grant_role()
        cluster.create(objects.namespace("team"), *(thing for name in NODES for thing in objects.server(name)))
        self.kubeconfig = cluster.kubeconfig(cluster.folder / "config", cluster.token_of(self.account), self.relay.url)
        self.broken = []
        self._chips = ((node, chip) for chip in range(8) for node in NODES[:-1])
        self._names = (f"pod-{number}" for number in itertools.count())

        production = running.enter_context(servers.postgres()), running.enter_context(servers.redis())
        homes = [running.enter_context(servers.scratch()) for _ in STACKS]
        self.embedded, self.production = self.both = Ringside(homes[0]), Ringside(homes[1], *production)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda ringside: self._start(ringside, running), self.both))
        self.settled()

    def _start(self, ringside, running):
        ringside.run("connect", "lab", "--kubeconfig", self.kubeconfig)
        ringside.workers = [ringside.server("sync"), ringside.server("sync")]
        for server in (*ringside.workers, ringside.server("beat"), ringside.server("web")):
            server.stop_with = signal.SIGQUIT if "web" in server.command else signal.SIGKILL
            running.enter_context(server)

    def change(self):
        """A pod starts on a chip, and the chip breaks. It gives the node's name."""
        node, chip = next(self._chips)
        self.broken.append((node, chip))
        self.cluster.create(objects.pod(next(self._names), node, [chip]))
        self.report(node)
        return node

    def report(self, node):
        _, report = objects.server(node, unhealthy=[chip for name, chip in self.broken if name == node])
        self.cluster.patch(report, data=report["data"])

    def settled(self):
        for ringside in self.both:
            ringside.catch_up("lab", self.cluster)
            faults = Counter((fault["node"], fault["chip"]) for fault in ringside.rows("clusters/lab/faults/"))
            assert faults == Counter(self.broken)
            episodes = ringside.sql(
                "SELECT kind, node FROM history_episode JOIN dashboard_cluster c ON c.id = cluster_id "
                "WHERE c.name = 'lab' AND kind IN ('fault', 'hold')"
            )
            assert sorted(episodes) == sorted((kind, node) for node, _ in self.broken for kind in ("fault", "hold"))

    def all_say(self, words):
        for ringside in self.both:
            wait_for(lambda ringside=ringside: words in ringside.error("lab"))

    @contextmanager
    def last_state_is_kept(self):
        """While this lasts the nodes are still shown, and their time stands still."""
        before = [(one.api("clusters/lab/")["synced_at"], one.rows("clusters/lab/nodes/")) for one in self.both]
        yield
        assert before == [(one.api("clusters/lab/")["synced_at"], one.rows("clusters/lab/nodes/")) for one in self.both]
        assert all(len(nodes) == len(NODES) for _, nodes in before)


@pytest.fixture(scope="module")
def world():
    with ExitStack() as running:
        yield World(running)


@pytest.fixture(params=STACKS)
def ringside(request, world):
    return getattr(world, request.param)


def lease_holder(ringside):
    return ringside.sql("SELECT lease_holder FROM dashboard_cluster WHERE name = 'lab'")[0][0]


def writer_of(ringside):
    def holding():
        pid = lease_holder(ringside).partition("-")[0]
        return next((worker for worker in ringside.workers if str(worker.process.pid) == pid), None)

    return wait_for(holding)


def wait_for_commits(world):
    """Until each writer has been at the database again."""
    term = "SELECT lease_until FROM dashboard_cluster WHERE name = 'lab'"
    for ringside, was in [(one, one.sql(term)) for one in world.both]:
        wait_for(lambda ringside=ringside, was=was: ringside.sql(term) != was)


LAPSE = "UPDATE dashboard_cluster SET lease_until = created_at WHERE name = 'lab'"  # as if its term had passed


@contextmanager
def batches_stall(ringside):
    """A batch stops when it has written its objects and nodes, and comes to the chips. Gives a test of that."""
    if ringside.postgres:
        with ringside.database() as connection:
            connection.execute("LOCK dashboard_chip IN SHARE MODE")
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'dashboard_chip'::regclass"
            yield lambda: ringside.sql(waiting)
        return

    def locked():
        try:
            with ringside.database(timeout=1.5) as connection:
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True

    for_ever = "SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n)"
    ringside.sql(f"CREATE TRIGGER stall BEFORE INSERT ON dashboard_chip BEGIN {for_ever}; END")
    yield locked
    ringside.sql("DROP TRIGGER stall")


def test_a_worker_killed_during_a_batch_leaves_none_of_it(world, ringside):
    writer, before = writer_of(ringside), fresh_listing(world.cluster)
    with batches_stall(ringside) as stalled:
        world.change()
        wait_for(stalled)
        writer.stop(signal.SIGKILL)
    ringside.assert_shows("lab", before)

    ringside.sql(LAPSE)
    writer.start()
    world.settled()


def test_a_paused_worker_that_lost_its_lease_writes_nothing(world, ringside):
    sleeper = writer_of(ringside)
    with ExitStack() as asleep:
        with ringside.database() as connection:  # so that it is not paused with the database locked
            connection.execute(LAPSE)
            asleep.enter_context(sleeper.paused())
        world.change()
        world.change()
        world.settled()
        successor = lease_holder(ringside)
        assert writer_of(ringside) is not sleeper
    world.change()
    world.settled()
    assert lease_holder(ringside) == successor


def test_a_worker_that_is_told_to_stop_hands_over_and_the_next_resumes(world, ringside):
    writer = writer_of(ringside)
    with world.relay.holding(b"/api/v1/pods?limit="):
        assert writer.stop(signal.SIGTERM) == 0
        world.change()
        world.settled()
        assert world.relay.held == 0
    writer.start()


def test_the_api_server_restarts(world):
    with world.cluster.api.stopped():
        world.all_say("cannot be reached")
        with world.last_state_is_kept():
            wait_for_commits(world)
    world.change()
    world.settled()


def test_the_api_server_hangs(world):
    with world.cluster.api.paused():
        world.all_say("does not answer")
        with world.last_state_is_kept():
            wait_for_commits(world)
    world.change()
    world.settled()


def test_a_watch_and_then_a_continue_token_expire(world):
    """Events have no watch cache, so etcd's compaction reaches them at once."""
    cluster, relay = world.cluster, world.relay
    events = [objects.event(f"event-{number}") for number in range(503)]
    cluster.create(events[0])
    world.settled()
    with relay.holding(b"/api/v1/events"):
        relay.cut()
        cluster.delete(events[0])
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(cluster.create, events[1:]))
        cluster.compact()
        relay.hold_instead(b"continue=")
        wait_for(lambda: relay.held == len(STACKS))
        assert b"too old" in relay.answers
        cluster.delete(events[1])  # it was on the first page
        world.change()
        cluster.compact()
    world.settled()
    assert b"continue parameter is too old" in relay.answers
    cluster.request("DELETE", "/api/v1/namespaces/team/events")
    world.settled()


def test_versions_from_before_etcd_was_restored_are_not_trusted(world, ringside):
    versions = """replace(CAST(versions AS text), 'pods": "', 'pods": "99999')"""
    cast = "jsonb" if ringside.postgres else "text"
    with world.relay.holding(b"/api/v1/pods"):
        ringside.sql(f"UPDATE dashboard_cluster SET lease_holder = '', versions = CAST({versions} AS {cast})")
        ringside.sql(LAPSE)
        wait_for(lambda: world.relay.held)
    world.change()
    world.settled()
    assert b"Too large resource version" in world.relay.answers


def test_the_api_server_answers_429(world):
    jail = objects.no_seats_for(world.account)
    world.cluster.create(*jail)

    def throttled():
        world.relay.cut()
        return wait_for(lambda: all("429" in one.error("lab") for one in world.both), patience=5)

    try:
        wait_for(throttled)
        world.change()  # which a watch that got through may report at once, so the state need not stand still
        for ringside in world.both:
            assert [node["name"] for node in ringside.rows("clusters/lab/nodes/")] == NODES
    finally:
        world.cluster.delete(*jail)
    world.settled()


def test_the_token_is_rotated(world):
    cluster, account = world.cluster, world.account
    cluster.delete(account)  # which ends the tokens that were made for it
    world.all_say("401")
    world.relay.cut()
    world.change()
    cluster.create(account)
    cluster.kubeconfig(world.kubeconfig, cluster.token_of(account), world.relay.url)
    world.settled()


@contextmanager
def forbidden(world, resource):
    rules = [rule | {"resources": [one for one in rule["resources"] if one != resource]} for rule in ROLE["rules"]]
    world.cluster.patch(ROLE, rules=rules)
    try:
        world.relay.cut()
        yield
    finally:
        world.cluster.patch(ROLE, rules=ROLE["rules"])


def test_a_kind_that_is_needed_is_forbidden(world):
    with forbidden(world, "pods"):
        world.all_say("may not list pods")
        world.change()
    world.settled()


def test_a_crd_is_installed_later(world):
    for ringside in world.both:
        assert ringside.api("clusters/lab/")["missing"]["PodGroup"] == "absent"
    world.cluster.install_crd("PodGroup", "scheduling.volcano.sh/v1beta1")
    world.cluster.create(objects.pod_group("waiting"))
    world.settled()
    for ringside in world.both:
        assert [job["name"] for job in ringside.rows("clusters/lab/jobs/?state=waiting")] == ["waiting"]
        assert "PodGroup" not in ringside.api("clusters/lab/")["missing"]


def test_postgresql_restarts(world):
    with world.production.postgres.stopped():
        world.change()
    world.production.sql(LAPSE)
    world.settled()


def test_redis_restarts(world):
    ringside = world.production
    with ringside.redis.stopped():
        world.change()
        world.settled()  # a sync that runs needs no broker
    ringside.sql("UPDATE dashboard_cluster SET lease_holder = '', lease_until = NULL")  # but starting one does
    world.change()
    world.settled()


def test_a_node_is_deleted_and_made_again(world):
    node, _ = objects.server(NODES[-1])
    world.cluster.delete(node)
    for ringside in world.both:
        ringside.catch_up("lab", world.cluster)
    node["metadata"]["labels"]["reborn"] = "yes"
    world.cluster.create(node)
    world.settled()
    for ringside in world.both:
        assert [found["name"] for found in ringside.rows("clusters/lab/nodes/?label=reborn%3Dyes")] == [NODES[-1]]


def test_a_half_written_configmap_makes_one_node_unknown(world):
    node, report = objects.server("half")
    whole = report["data"]
    report["data"] = {key: text[: len(text) // 2] for key, text in whole.items()}
    world.cluster.create(node, report)
    world.settled()
    for ringside in world.both:
        shown = ringside.api("clusters/lab/nodes/half/")
        assert {chip["healthy"] for chip in shown["chips"]} == {None}
        assert [problem["code"] for problem in shown["problems"]] == ["object-unreadable"]
    world.cluster.patch(report, data=whole)
    world.settled()
    for ringside in world.both:
        assert {chip["healthy"] for chip in ringside.api("clusters/lab/nodes/half/")["chips"]} == {True}
    world.cluster.delete(node, report)
    world.settled()


def test_a_dead_cluster_does_not_hold_up_another(world, tmp_path):
    with Relay(world.cluster) as relay:
        kubeconfig = world.cluster.kubeconfig(tmp_path / "config", server=relay.url)
        with relay.holding(b"limit=500"):  # which `connect` does not ask for
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda one: one.run("connect", "dead", "--kubeconfig", kubeconfig), world.both))
            wait_for(lambda: relay.held)
            relay.hold_instead(b"GET")
            relay.cut()
            for ringside in world.both:
                wait_for(lambda ringside=ringside: "does not answer" in ringside.error("dead"))
            world.change()
            world.settled()
            for ringside in world.both:
                assert ringside.api("clusters/dead/")["synced_at"] is None
                ringside.sql("UPDATE dashboard_cluster SET source = 'dump', lease_holder = '' WHERE name = 'dead'")


def test_a_kind_that_is_not_needed_is_forbidden(world):
    with forbidden(world, "configmaps"):
        for ringside in world.both:
            rest = [thing for thing in fresh_listing(world.cluster) if thing["kind"] != "ConfigMap"]
            wait_for(lambda ringside=ringside, rest=rest: ringside.assert_shows("lab", rest))
            assert ringside.api("clusters/lab/")["missing"]["ConfigMap"] == "forbidden"
            assert {chip["healthy"] for chip in ringside.rows("clusters/lab/chips/")} == {None}
    world.settled()
