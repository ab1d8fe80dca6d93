"""The history of `codi serve`, and the same over a recording with `codi count`."""

import csv
import json
import resource
import shutil
import signal
import subprocess
from urllib.error import HTTPError
from xml.etree import ElementTree

import pytest
from PIL import Image
from rig import CARS, EXAMPLES, PATIENCE, Camera, Server, eventually, write_list

FORMULA = '=1+1,"é'
LINE = '[[line]]\nname = "gate"\npoints = [[320, 130], [320, 236]]\n'


@pytest.fixture(autouse=True)
def scene(tmp_path):
    shutil.copy(EXAMPLES / "lot.jpg", tmp_path)
    (tmp_path / "lot.toml").write_text((EXAMPLES / "lot.toml").read_text() + LINE)


def spells(rows):
    """The counts in order, each once for as long as it lasts, and "" for a gap."""
    counts = [row["count"] for row in rows]
    return [count for count, before in zip(counts, ["", *counts], strict=False) if count != before]


def test_counts_and_totals_outlast_a_crash_and_a_reload(spawn, codi, state, tmp_path):
    uri = Camera(spawn).start().uri
    write_list(tmp_path, "", {FORMULA: [uri]})
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: spells(server.history(FORMULA)) == [str(CARS)])
    before = server.history(FORMULA)
    assert ",".join(before[-1]) == "time,camera,zone,count,free,capacity,min,max,known,total,gate in,gate out"
    assert list(before[-1].values())[1:9] == [f"'{FORMULA}", "", "14", "6", "20", "14", "14", "1"]
    assert server.history(FORMULA, zone=" North Row")[-1]["free"] == "3"
    eventually(lambda: server.history(FORMULA)[-1]["total"] == str(CARS))

    # The same list again, meanwhile, has a file of its own.
    other = Server(spawn, codi, tmp_path)
    assert all(row["time"] > before[0]["time"] for row in eventually(lambda: other.history(FORMULA)))
    assert other.health()["status"] == "ok" and len(list(state.glob("*.sqlite"))) == 2
    for process in (other.process, server.process):
        process.kill()
        process.wait()

    def totals():
        result = server.cameras()[FORMULA]["result"] or {}
        return result["count"], result["total"], result["gaps"]

    server = Server(spawn, codi, tmp_path)
    eventually(lambda: totals() == (CARS, CARS, 1))
    eventually(lambda: spells(server.history(FORMULA)) == [str(CARS), "", str(CARS)])
    assert server.history(FORMULA)[: len(before)] == before

    write_list(tmp_path, "", {FORMULA: [uri + "?restarted"]})
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: totals()[0] == CARS and totals()[2] > 1)
    assert totals()[1] == CARS

    for status, cause, parameters in [
        (404, "no camera", {"camera": "absent"}),
        (404, "zone", {"zone": "gate"}),
        (422, "none of the parameters", {"zones": "north row"}),
        (422, "step is whole seconds", {"step": "0"}),
        (422, "from: give a date", {"from": "04/05/2026"}),
        (422, "later than", {"from": "1h", "to": "2h"}),
    ]:
        with pytest.raises(HTTPError) as refusal:
            server.history(**{"camera": FORMULA, **parameters})
        assert refusal.value.code == status and cause in refusal.value.read().decode()


def test_a_disk_that_is_full_for_a_while_stops_no_count_and_loses_none(spawn, codi, tmp_path):
    write_list(tmp_path, "", {"north": [Camera(spawn).start().uri]})
    (tmp_path / "in the way").touch()
    server = Server(spawn, codi, tmp_path, "--history", "in the way/lot.sqlite")

    def has_problem(cause):
        [problem] = server.health()["problems"]
        return problem["kind"] == "history" and cause in problem["message"]

    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    eventually(lambda: has_problem("in the way") and server.count("north") == CARS)
    counted = server.cameras()["north"]["result"]["time"]
    (tmp_path / "in the way").unlink()
    eventually(lambda: server.health()["status"] == "ok")
    limit_files(8000)
    eventually(lambda: has_problem("disk"))
    frame = server.cameras()["north"]["result"]["frame"]
    eventually(lambda: server.cameras()["north"]["result"]["frame"] > frame)
    limit_files(resource.RLIM_INFINITY)
    eventually(lambda: server.health()["status"] == "ok")
    rows = server.history("north")
    assert spells(rows) == [str(CARS)] and rows[0]["time"][:19] <= counted[:19]

    # After a clean stop the file alone is complete.
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    assert (tmp_path / "in the way/lot.sqlite-wal").stat().st_size == 0


def count(codi, folder, *arguments):
    command = [codi, "count", "--scene-file", "lot.toml", "--threads", "1", *arguments]
    return subprocess.run(command, cwd=folder, check=False, capture_output=True, text=True)


def test_a_recording_gives_rows_and_a_plot_on_the_clock_that_it_was_filmed_by(codi, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    flags = [EXAMPLES / "lot.webm", "--inference-interval", "13", "--source-id", FORMULA, "--json"]
    outputs = ["--csv", "lot.csv", "--plot", "lot.svg", "--start-time", "2026-05-04 09:30"]
    outcome = count(codi, tmp_path, *flags, *outputs)
    assert outcome.returncode == 0, outcome.stderr
    results = [json.loads(line) for line in outcome.stdout.splitlines()]
    rows = list(csv.DictReader((tmp_path / "lot.csv").read_text().splitlines()))
    assert len(rows) == len(results) >= 4
    for row, result in zip(rows, results, strict=True):
        assert row["time"] == result["time"] == f"2026-05-04T07:30:{result['pts'] / 1e9:06.3f}Z"
        assert [int(row[key]) for key in ("frame", "count", "free")] == [
            result[key] for key in ("frame", "count", "free")
        ]
        assert row["source"] == f"'{FORMULA}" and int(row["gate in"]) == result["lines"][0]["in"]
        assert int(row["north row free"]) == result["zones"][0]["free"]
    texts = list(ElementTree.parse(tmp_path / "lot.svg").getroot().itertext())
    assert {"09:30:02", "Count", "Capacity", "20", "In"} <= set(texts)
    assert f"{FORMULA}, from Mon 4 May 2026, 09:30:00 (UTC+02:00)" in texts


def test_a_long_name_leaves_room_in_the_plots_heading(codi, tmp_path):
    flags = ["--inference-interval", "1000", "--source-id", "/é" * 100 + "/north", "--plot", "lot.svg"]
    assert count(codi, tmp_path, EXAMPLES / "lot.webm", *flags).returncode == 0
    heading = next(ElementTree.parse(tmp_path / "lot.svg").getroot().itertext())
    assert len(heading) < 100 and heading.endswith("/north, by time from its start")


def test_a_recording_has_no_time_of_day_unless_one_is_given(codi, tmp_path):
    flags = ["--inference-interval", "30", "--csv", "lot.csv", "--plot", "lot.PNG"]
    assert count(codi, tmp_path, EXAMPLES / "lot.webm", *flags).returncode == 0
    [first, *_] = csv.DictReader((tmp_path / "lot.csv").read_text().splitlines())
    assert (first["time"], first["seconds"]) == ("", "0.000")
    assert (0x17, 0x69, 0xC2) in {colour for _, colour in Image.open(tmp_path / "lot.PNG").getcolors(1 << 20)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lot.jpg", "--csv", "./lot.toml"], "would replace"),
        ([EXAMPLES / "lot.webm", "--plot", "lot.jpg"], "would replace"),
        ([EXAMPLES / "lot.webm", "--plot", "a.png", "--csv", "a.png"], "would replace"),
        ([EXAMPLES / "lot.webm", "--plot", "lot.pdf"], "use .png, .svg"),
        (["lot.jpg", "--csv", "absent/lot.csv"], "cannot write"),
        (["lot.jpg", "--plot", "a.png"], "one video"),
        (["lot.jpg", "lot.jpg", "--start-time", "2026-05-04"], "one input"),
        (["lot.jpg", "--start-time", "9:30"], "a date and a time"),
    ],
)
def test_outputs_that_cannot_be_made_are_refused_before_any_count(codi, tmp_path, arguments, cause):
    outcome = count(codi, tmp_path, *arguments)
    assert outcome.returncode and cause in outcome.stderr and not outcome.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lot.jpg", "lot.toml"]
