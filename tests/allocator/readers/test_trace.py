import pytest
from hypothesis import given
from hypothesis import strategies as st

from allocator.model.errors import InputError
from allocator.model.trace import Demand, TraceJob
from allocator.readers import trace
from allocator.readers.trace import read_trace

CLEAN = (
    "name,pods,chips,arrival,duration,cpu,memory,product,queue\n"
    "预训练,4,8,0,3600,96,512Gi,910B3,research\n"
    "serve,,0.25,60,,0.5,,,\n"
)
JOBS = (
    TraceJob("预训练", Demand(8, 4, 96_000, 512 * 2**30, "910B3", "research"), 0, 3600),
    TraceJob("serve", Demand(0.25, 1, 500), 60, None),
)
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "capitals and spaces": HEADER.title().replace(",", " , ") + "\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "a title": "sep=,\nJobs, by chips\nchips\n\n" + CLEAN,
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "joined files": f"{HEADER}\n".join(f"{part}\n" for part in ["", *BODY.splitlines()]),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
}


def read(text):
    return read_trace(text if isinstance(text, bytes) else text.encode(), "trace.csv")


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_jobs(way):
    assert (read(SAVED[way]).jobs, read(SAVED[way]).warnings) == (JOBS, ())


def test_the_public_layout_gives_fractions_and_running_times():
    jobs = read(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time\n"
        "part,2000,1024,1,300,,LS,Running,10,100,40\n"
        "many,0,0,4,1000,,BE,Pending,20,50,\n"
        "none,500,0,0,0,,BE,Running,30,,30\n"
    ).jobs
    assert jobs == (
        TraceJob("part", Demand(0.3, 1, 2000, 2**30), 10, 60),
        TraceJob("many", Demand(4), 20, 30),
        TraceJob("none", Demand(0, 1, 500), 30, None),
    )


def test_times_may_be_dates_or_absent():
    dated = read("chips,arrival\n1,2026-03-01T16:00:00+08:00\n1,2026-03-01 08:00:00\n1,2026/3/1 8:00\n")
    assert {job.arrival for job in dated.jobs} == {1_772_352_000}
    assert dated.timed
    assert not read("num_gpu,gpu_milli\n1,1000").timed


def test_what_may_be_a_mistake_is_a_warning():
    assert "'durration'" in str(read("chips,durration\n1,5").warnings[0])
    assert "day numbers" in str(read("chips,arrival\n1,46082.33").warnings[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "No header was found"),
        ("name,chips\n", "no jobs"),
        ("title\n\nname,chips\n\na,1\nb,two\n", "Line 6: chips must be a number, 0 or more, not 'two'"),
        ('name,chips\n"a\nb",1\nc,-1\n', "Line 4: chips must be a number"),
        ("name,chips\na,\n", "Line 2: chips is empty"),
        ("name,chips\na,nan\n", "must be a number"),
        ("name,chips\na,1.5\n", "must be a whole number"),
        ("name,chips\na,0,5\n", "Line 2: it has 3 values, but the header has 2"),
        ("name,chips,duration\na,1\n", "Line 2: it has 2 values"),
        ("chips,Chips\n1,1\n", "Line 1: the column chips is there twice"),
        ("chips,pods\n1,0\n", "pods must be at least 1"),
        ("chips,pods\n1,20001\n", "at most 20,000"),
        ("chips,memory\n1,32\n", "needs a unit"),
        ("chips;duration\n1;86.400\n", "two ways"),
        ('chips,duration\n1,"86,400"\n', "two ways"),
        ("chips,arrival\n1,5\n1,\n", "Line 3: arrival is empty"),
        ("chips,arrival\n1,01/02/2026\n", "a time such as"),
        ("num_gpu,creation_time,deletion_time\n1,9,5\n", "before the job started"),
        pytest.param('name,chips\n"' + "x" * 200_000, "Line 2: field larger", id="an open quote"),
        ("name,chips\n训练,1\n".encode("gbk"), "not UTF-8 text (at line 2)"),
    ],
)
def test_a_bad_row_is_named_by_its_line(text, expected):
    with pytest.raises(InputError, match=r"^trace\.csv: ") as caught:
        read(text)
    assert expected in str(caught.value)


def test_a_trace_past_the_limits_is_refused(monkeypatch):
    with pytest.raises(InputError, match="20 MB"):
        read(bytes(trace.TRACE.size + 1))
    monkeypatch.setattr(trace, "MAX_JOBS", 2)
    with pytest.raises(InputError, match="limit of 2 jobs"):
        read("chips\n1\n1\n1\n")


CELLS = st.sampled_from(
    ["", "1", "0.5", "1e99", "-1", "٣", '"', "\0", "x", "1m", "0001-01-01T00:00+23:00", "2026/13/1"]
)


@given(CELLS, st.integers(0, 8))
def test_any_cell_gives_a_job_or_an_input_error(cell, at):
    row = BODY.splitlines()[0].split(",")
    row[at] = cell
    try:
        answer = len(read(f"{HEADER}\n{','.join(row)}").jobs)
    except InputError as error:
        answer = str(error).count("Line 2")
    assert answer == 1
