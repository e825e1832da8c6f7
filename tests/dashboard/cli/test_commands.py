import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import allocator
from allocator.readers.documents import Limits, parse
from dashboard.cli import files, progress
from dashboard.cli.arguments import EXAMPLES, OFFLINE, SERVED, build_parser
from dashboard.demo.simulation import Simulation
from tests.manual import environment, shell

PLAN = "plan job.yaml --cluster dump.json"


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_json_is_what_the_library_gives(ringside, folder, world):
    cluster = allocator.read_cluster(world.objects())
    (job,) = allocator.read_jobs(parse((folder / "job.yaml").read_bytes(), ""))
    for line, expected in (
        ("show dump.json", cluster.as_dict()),
        (PLAN, {"plans": [allocator.plan(cluster, job).as_dict()]}),
    ):
        status, out, err = ringside(f"{line} --json")
        assert (status, json.loads(out), err) == (0, expected, "")


def test_jobs_are_placed_in_order_and_one_that_is_not_gives_status_1(ringside, folder):
    edit(folder / "job.yaml", "910: 2", "910: 4")
    status, out, _ = ringside(
        "plan - --cluster dump.json --json", "---\n".join([(folder / "job.yaml").read_text()] * 3)
    )
    assert (status, [plan["verdict"] for plan in json.loads(out)["plans"]]) == (
        1,
        ["placed", "placed", "unschedulable"],
    )


def test_a_job_that_does_not_fit_gets_remedies_that_can_be_fed_back(ringside, folder):
    edit(folder / "job.yaml", "910: 2", "910: 8")
    status, out, _ = ringside(PLAN)
    remedies = json.loads(ringside(f"{PLAN} --json --remedies")[1])["plans"][0]["remedies"]
    assert status == 1
    assert f"1. {remedies[0]['summary']}" in out
    assert "What would make it fit" not in ringside(f"{PLAN} --no-remedies")[1]
    repair = next(remedy for remedy in remedies if remedy["kind"] == "repair")
    assert ringside(f"{PLAN} --changes -", json.dumps(repair))[0] == 0


def test_changes_may_be_yaml(ringside):
    changes = "- {type: fail-chip, node: npu-01, chip: 3, network: false}\n- {type: cordon, node: npu-02}"
    (pod,) = json.loads(ringside(f"{PLAN} --json --changes -", changes)[1])["plans"][0]["pods"]
    assert (pod["node"], pod["chips"]) == ("npu-01", [4, 5])


def test_changes_come_with_what_they_do_to_other_jobs(ringside):
    drain = '[{"type": "drain", "node": "npu-01"}]'
    (restart,) = json.loads(ringside(f"{PLAN} --json --changes -", drain)[1])["outcome"]["interrupted"]
    assert (restart["job"], restart["after"][0]["node"]) == ("vision/tune", "npu-02")
    assert restart["summary"] in ringside(f"{PLAN} --changes -", drain)[1]


def test_several_dumps_are_one_cluster(ringside, folder, world):
    objects = world.objects()
    (folder / "rest.json").write_text(json.dumps([one for one in objects if one["kind"] != "Pod"]))
    pods = json.dumps([one for one in objects if one["kind"] == "Pod"])
    assert ringside("show - rest.json", pods) == ringside("show dump.json")
    assert ringside("plan job.yaml --cluster rest.json --cluster -", pods) == ringside(PLAN)


def test_every_product_of_the_demo_is_drawn(ringside, folder):
    simulation = Simulation(1_800_000_000)
    (folder / "dump.json").write_text(json.dumps(simulation.objects()))
    status, out, _ = ringside("show dump.json" + "".join(f" --node {name}" for name in simulation.cluster().nodes))
    assert status == 0
    assert all(word in out for word in ("ring 1", "module 7", "card 3", "─PCIe─", "─HCCS─"))


def test_doctor_reports_findings_and_fails_only_when_asked(ringside, folder, world):
    world.run("team/intruder", {"npu-01": [0, 1]})
    (folder / "dump.json").write_text(json.dumps(world.objects()))
    status, out, _ = ringside("doctor dump.json")
    assert status == 0
    assert all(words in out for words in ("error  chip-held-twice  npu-01", "team/intruder", "Next step: "))
    status, out, _ = ringside("doctor dump.json --json --fail-on warning --at 2030-01-01T00:00Z")
    assert status == 1
    assert {"chip-held-twice", "report-stale"} <= {finding["code"] for finding in json.loads(out)["findings"]}


def test_replay_gives_its_figures_as_json(ringside):
    status, out, _ = ringside(
        "replay - --cluster dump.json --fill --empty --json --compare spread", "chips\n8\n8\n8\n8\n"
    )
    result = json.loads(out)
    assert (status, result["jobs"], result["placed"], result["allocated_percent"]) == (0, 4, 3, 75)
    assert [other["name"] for other in result["alternatives"]] == ["spread"]


@pytest.mark.parametrize(
    ("line", "stdin", "expected"),
    [
        ("show absent.json", "", "absent.json: It cannot be read: No such file"),
        ("show .", "", "Is a directory"),
        ("show -", "\n", "standard input: It is empty"),
        ("show -", "Name:   n1\nRoles:  worker\n", "`kubectl get` with `-o yaml`"),
        ("show - --json", "{apiVersion: v1, kind: Service}", "standard input: The dump holds no nodes, pods or"),
        ("doctor -", '{"kind": "List", "items": []}', "The dump holds no nodes, pods or"),
        ("show dump.json --node npu-1", "", "Did you mean npu-01"),
        ("plan - --cluster -", "", "Only one file"),
        ("plan - --cluster dump.json", "{apiVersion: v1, kind: Service}", "No workload in it asks for NPUs"),
        (f"{PLAN} --changes -", '[{"type": "cordon", "node": "gone"}]', "gone"),
        (f"{PLAN} --changes -", '{"changes": 3}', "must be a list"),
        (f"{PLAN} --changes -", "", "standard input: It is empty."),
        ("plan job.yaml", "", "--cluster"),
        ("plna", "", "invalid choice: 'plna'"),
        ("doctor dump.json --at noon", "", "a time such as"),
        ("replay - --cluster dump.json", "chips\n1\nx", "Line 3"),
    ],
)
def test_bad_input_gives_status_2_and_its_cause(ringside, line, stdin, expected):
    status, out, err = ringside(line, stdin)
    assert (status, out) == (2, "")
    assert expected in err


def test_a_dump_past_the_limit_is_refused_unread(ringside, folder):
    os.truncate(folder / "dump.json", 2 * 2**30 + 1)
    assert ringside("show dump.json") == (2, "", "ringside: dump.json: It is larger than the limit of 2 GB.\n")


def test_a_pipe_is_cut_off_at_the_limit():
    with (
        subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless,
        pytest.raises(allocator.InputError, match="3 MB"),
    ):
        files.read_bytes(f"/dev/fd/{endless.stdout.fileno()}", Limits(3 * 2**20))


def test_long_work_shows_progress_apart_from_the_answer(ringside, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_FOR", 0)
    _, out, err = ringside("replay - --cluster dump.json --json", "chips\n1\n1")
    assert json.loads(out)["placed"] == 2
    assert "Reading the cluster's objects: 0%\nReplaying: 50%\n" in err


def test_a_clusters_text_is_neither_markup_nor_an_escape(ringside, folder, monkeypatch):
    edit(folder / "dump.json", "npu-01", "[red]x\\u001b]0;title\\u0007\\n:smile:")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    for line in ("show dump.json", PLAN):
        out = re.sub(r"\x1b\[[\d;]*m", "", ringside(line)[1])
        assert "[red]x\\x1b]0;title\\x07\\n:smile:" in out
        assert "\x1b" not in out


def test_a_terminal_gets_colour_and_wrapping_unless_no_color_is_set(ringside, monkeypatch):
    colour = re.compile(r"\x1b\[(?:\d;)?3\dm")
    assert "\x1b" not in ringside(PLAN)[1]
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "70"}.items():
        monkeypatch.setenv(name, value)
    assert colour.search(ringside(PLAN)[1])
    monkeypatch.setenv("NO_COLOR", "1")
    out = ringside(PLAN)[1]
    assert "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 70


def test_the_language_follows_the_locale(ringside, monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert "可调度" in ringside(PLAN)[1]
    assert "对集群始终只读" in ringside("--help")[1]
    monkeypatch.setenv("LC_ALL", "C")
    assert "Fits" in ringside(PLAN)[1]


def test_help_names_every_command_and_its_examples_parse(ringside):
    status, out, _ = ringside("")
    assert status == 0
    assert all(f"\n    {name} " in out for name in (*SERVED, *OFFLINE))
    for name in OFFLINE:
        assert EXAMPLES[name][0] in ringside(f"help {name}")[1]
        for example in EXAMPLES[name]:
            assert build_parser().parse_args(shlex.split(example.partition("ringside ")[2])).command == name
    assert re.fullmatch(r"ringside \d+\.\d+\S*\n", ringside("--version")[1])


def test_offline_commands_load_no_django_and_keep_no_data(folder):
    (folder / "trace.csv").write_text("chips\n1")
    lines = ["show dump.json", PLAN, "doctor dump.json", "replay trace.csv --cluster dump.json"]
    script = (
        "import sys; from dashboard.cli.main import main\n"
        f"assert not any(main(line.split()) for line in {lines}); assert 'django' not in sys.modules"
    )
    assert "placed" in shell(shlex.join([sys.executable, "-c", script]), folder, RINGSIDE_HOME=folder / "home")
    assert not (folder / "home").exists()


def test_other_commands_go_to_django(folder):
    assert "no issues" in shell("ringside check", folder, RINGSIDE_HOME=folder / "home")


def test_a_closed_pipe_and_a_poor_encoding_end_quietly(folder):
    assert "2*" in shell(f"ringside {PLAN}", folder, PYTHONIOENCODING="ascii")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["ringside", *PLAN.split()], stdout=writer, stderr=subprocess.PIPE, env=environment())
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_dump_of_nodes_alone_is_said_to_lack_its_pods(ringside, world):
    status, out, errors = ringside(
        "show - --json", json.dumps([one for one in world.objects() if one["kind"] != "Pod"])
    )
    assert (status, len(json.loads(out)["nodes"])) == (0, 4)
    assert "holds no pods" in errors
    assert ringside("show dump.json --json")[2] == ""
