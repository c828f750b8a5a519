"""Run folders, resuming, replicates and reports, through the functions behind the commands, on a cheap task."""

import csv
import errno
import fcntl
import json
import os
import re
import shutil

import faulty_lab
import jax
import numpy as np
import pytest
import yaml
from helpers import outcome, summary

from evorep import InputError, champions, social
from evorep.reports import pages, records
from evorep.runs import checkpoint, history, launch, locks
from evorep.runs.config import parse
from evorep.runs.locks import locked
from evorep.social.genome_file import to_document

BASE = {
    "task": {"_target_": "faulty_lab.Faulty"},
    "search": {"name": "fast", "population": 32},
    "generations": 50,
    "log_every": 20,
}


def start(folder, **changes):
    launch.start(parse(BASE | changes), folder)
    return folder


def write_report(folder):
    found = records.collect([folder])
    pages.write_report(folder, found, tables := pages.main_tables(found))
    return tables


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return start(tmp_path_factory.mktemp("unbroken"))


def test_a_run_folder_has_its_files(unbroken):
    names = {
        "config.yaml",
        "metrics.csv",
        "metrics-warm_up.csv",
        "checkpoint.npz",
        "champion.json",
        "report.html",
        "figures",
    }
    assert names <= {path.name for path in unbroken.iterdir()}
    assert [row["generation"] for row in csv.DictReader((unbroken / "metrics.csv").read_text().splitlines())] == [
        "0",
        "20",
        "40",
        "50",
    ]
    assert [*csv.DictReader((unbroken / "metrics-warm_up.csv").read_text().splitlines())][-1]["restarts"] == "2.0"
    assert summary(unbroken).items() >= {"status": "finished", "generations": 50, "episodes": 90 * 32 * 16}.items()


def test_logging_checkpoints_and_sharding_change_no_result(unbroken, tmp_path):
    other = start(tmp_path, log_every=7, checkpoint_seconds=0.0, devices=2)
    assert outcome(other, False)[::2] == outcome(unbroken, False)[::2]


def test_extending_equals_running_longer(unbroken, tmp_path):
    assert launch.resume(start(tmp_path, generations=25), {"generations": 50}) == []
    assert outcome(tmp_path) == outcome(unbroken)
    with pytest.raises(InputError, match="at generation 50 already"):
        launch.resume(tmp_path, {"generations": 30})


@pytest.mark.parametrize("layout", [{"devices": 2}, {"devices": 1, "batch": 2}])
def test_replicates_equal_single_runs(unbroken, tmp_path, layout):
    start(tmp_path, replicates=3, **layout)
    assert outcome(tmp_path / "seed-0") == outcome(unbroken)
    assert len({outcome(tmp_path / f"seed-{seed}")[2][0] for seed in range(3)}) == 3


def test_a_damaged_checkpoint_gives_way_to_the_one_before(unbroken, tmp_path, capsys):
    start(tmp_path, generations=25)
    damaged = bytearray((tmp_path / "checkpoint.npz").read_bytes())
    damaged[200] ^= 1
    (tmp_path / "checkpoint.npz").write_bytes(damaged)
    assert launch.resume(tmp_path, {"generations": 50}) == []
    assert "checkpoint.npz is damaged" in capsys.readouterr().err
    assert outcome(tmp_path) == outcome(unbroken)


def test_a_full_disk_leaves_the_last_checkpoint_whole(unbroken, tmp_path, monkeypatch):
    before, sync = contents(start(tmp_path, generations=25)), os.fsync

    def refuse_big_files(descriptor):
        if os.fstat(descriptor).st_size > 2000:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refuse_big_files)
        assert [failure.errno for failure in launch.resume(tmp_path, {"generations": 50})] == [errno.ENOSPC]
    assert (tmp_path / "checkpoint.npz").read_bytes() == before[tmp_path / "checkpoint.npz"]
    assert launch.resume(tmp_path, {"generations": 50}) == []
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1, "generations": 60}, r"generations \(50 there, 60 here\), seed \(0 there, 1 here\)"),
        ({"replicates": 2}, "another kind of job"),
        ({"search": {"name": "fast", "population": 32, "version": 2}}, "search.version"),
    ],
)
def test_another_configuration_is_refused_and_touches_nothing(unbroken, changes, message):
    before = contents(unbroken)
    with pytest.raises(InputError, match=message):
        start(unbroken, **changes)
    assert contents(start(unbroken)) == before


def test_a_live_folder_is_refused(unbroken):
    with locked(unbroken), pytest.raises(InputError, match="another process"):
        start(unbroken)


def test_what_cannot_fit_in_memory_is_refused_at_once(tmp_path):
    huge = {"task": {"_target_": "evorep.social.Social"}, "search": {"name": "fast", "population": 80_000_000}}
    with pytest.raises(InputError, match=r"lower search\.population"):
        start(tmp_path / "run", **huge)
    assert not (tmp_path / "run").exists()


def test_reports_compare_conditions_and_keep_versions_and_text_apart(unbroken, tmp_path):
    rewards = {(0.7, 1): [0.1, 0.2, 0.3], (0.9, 1): [0.2, 0.5, 0.5], (0.9, 2): [0.9]}
    for (pays, version), values in rewards.items():
        for seed, reward in enumerate(values):
            folder = shutil.copytree(unbroken, tmp_path / f"{pays}-{version}-{seed}")
            config = yaml.safe_load((folder / "config.yaml").read_text()) | {"seed": seed}
            config["task"]["better_arm_pays"], config["search"]["version"] = pays, version
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            (folder / "summary.json").write_text(
                json.dumps(summary(folder) | {"reward": reward, "versions": {"search": f"fast-{version}"}})
            )
    killed = shutil.copytree(tmp_path / "0.7-1-0", tmp_path / "<i>killed")
    (killed / "summary.json").write_text(json.dumps({"status": "running", "error": "=1+1"}))

    overview, paired = write_report(tmp_path)
    assert [[row[1], row[2][:5]] for row in overview.rows] == [["3/3", "0.200"], ["3/3", "0.400"], ["1/1", "0.900"]]
    assert "different versions" in overview.note
    (row,) = paired.rows
    assert row[:2] + row[3:] == ["reward", 3, "0.200", "2.00", "0.25", pytest.approx(0.2), pytest.approx(0.4)]
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert {"search.version", "task.better_arm_pays", "seed"} == set(list(rows[0])[1:4])
    assert (rows[-1]["status"], rows[-1]["error"]) == ("interrupted", "'=1+1")
    np.testing.assert_allclose([float(row["reward"]) for row in rows[:-1]], np.concatenate(list(rewards.values())))
    page = (tmp_path / "report.html").read_text()
    assert (
        "1 of 8 runs failed or are unfinished" in page
        and "<i>" not in page
        and "http" not in re.sub(r"base64,[^\"]+", "", page)
    )


def test_a_sweep_over_generations_lists_that_column_once(unbroken, tmp_path):
    for generations in (300_000, 600_000):
        folder = shutil.copytree(unbroken, tmp_path / str(generations))
        config = yaml.safe_load((folder / "config.yaml").read_text()) | {"generations": generations}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
    write_report(tmp_path)
    header, *rows = (tmp_path / "report.html").read_text().split('id="runs"')[1].split("<details")[0].split("<tr")[1:]
    assert header.count("<th>generations</th>") == 1
    rows_of_csv = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [(row["generations"], row["generations_run"]) for row in rows_of_csv] == [("300000", "50"), ("600000", "50")]
    assert [row.count("<td>") for row in rows] == [header.count("<th>")] * 2


@pytest.mark.parametrize(
    "name", ["config.yaml", "metrics.csv", "error.txt", "summary.json", "report.html", "runs.csv", "figures/curves.png"]
)
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="did not write this"):
        start(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_users_files_outlive_resuming_and_reporting(unbroken, tmp_path):
    start(tmp_path / "run", generations=25)
    mine = [tmp_path / "run" / "error.txt", tmp_path / "run" / ".notes.part", tmp_path / "runs.csv"]
    for path in mine:
        path.write_text("mine")
    assert launch.resume(tmp_path, {"generations": 50}) == [] and outcome(tmp_path / "run") == outcome(unbroken)
    with pytest.raises(InputError, match="did not write this"):
        write_report(tmp_path)
    assert {path.read_text() for path in mine} == {"mine"}


def test_runs_within_a_runs_folder_are_reported(unbroken, tmp_path):
    start(shutil.copytree(unbroken, tmp_path / "run") / "more", seed=1, replicates=2, generations=1)
    assert len(records.collect([start(tmp_path / "run")])) == 3
    for folder in (tmp_path / "run", tmp_path / "run/more/seed-1") * 2:  # the second time, the files are known as ours
        write_report(folder)
    assert (tmp_path / "run/runs.csv").read_text().count("\n") == 4


@pytest.mark.parametrize("part", ["begin", "champion", "evaluate"])
def test_a_replicate_fails_alone(unbroken, tmp_path, monkeypatch, part):
    monkeypatch.setattr(faulty_lab, "FAILING", (1, part))
    with pytest.raises(RuntimeError, match="boom"):
        start(tmp_path, replicates=3, devices=1, batch=3)
    assert [summary(tmp_path / f"seed-{seed}")["status"] for seed in range(3)] == ["finished", "failed", "finished"]
    assert outcome(tmp_path / "seed-0") == outcome(unbroken)
    monkeypatch.undo()
    assert launch.resume(tmp_path, {}) == [] and not (tmp_path / "seed-1" / "error.txt").exists()


def test_no_trouble_with_figures_costs_a_result(unbroken, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    assert outcome(start(tmp_path / "a")) == outcome(unbroken) and (tmp_path / "a" / "report.html").exists()
    monkeypatch.setattr("jinja2.Environment", None)
    assert outcome(start(tmp_path / "b")) == outcome(unbroken)
    assert "could not make the figure curves: ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_works_and_still_keeps_others_out(unbroken, tmp_path, monkeypatch, code):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    assert outcome(start(tmp_path)) == outcome(unbroken) and not locks.is_live(tmp_path)
    with locked(tmp_path), pytest.raises(InputError, match="another process"):
        assert locks.is_live(tmp_path)
        start(tmp_path)


def test_a_read_only_folder_is_read_but_not_resumed(unbroken, evorep, monkeypatch):
    before = contents(unbroken)
    monkeypatch.setattr(
        os, "access", lambda path, mode: not str(path).startswith(str(unbroken))
    )  # root may do anything
    trust = "task._target_=faulty_lab.Faulty"
    assert evorep("evaluate", unbroken, trust)[0] == evorep("analyze", unbroken, trust)[0] == 0
    status, _, err = evorep("resume", unbroken, trust, "generations=60")
    assert status == 2 and "read-only" in err and contents(unbroken) == before


def test_each_logged_generation_keeps_its_champion_compactly(unbroken, tmp_path):
    kept = dict(champions(unbroken))
    assert [*kept] == [0, 20, 40, 50] and kept[0]["task"]["_target_"] == "faulty_lab.Faulty"
    last = checkpoint.load(unbroken).leaves
    fittest = last["search/genomes"][last["search/fitness"] == last["search/fitness"].max()].tolist()
    assert kept[50]["genes"] in fittest and kept[0]["genes"] not in fittest
    full = social.random_genome(jax.random.key(0), connections=200)
    document = to_document(social.Specimen(social.Network(), full, social.paper_partner()))
    assert history.append(tmp_path, 0, document) * 600_000 / 100 < 20e6


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "sep=;\nMy run\n\n" + text.replace(",", ";").replace(".", ",").rstrip(),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: re.sub(r",(\d+)(\d{3}),", r',"\1,\2",', text).replace("\n", ",note\n"),
    ],
)
def test_metrics_read_as_a_spreadsheet_saves_them(unbroken, tmp_path, save):
    copy = shutil.copytree(unbroken, tmp_path / "run")
    (copy / "metrics.csv").write_bytes(save((unbroken / "metrics.csv").read_text()).encode())
    (copy / "config.yaml").unlink()
    found, expected = records.read_record(copy), records.read_record(unbroken)
    assert found.config == expected.config and len(expected.metrics["reward"]) == 4
    np.testing.assert_equal(found.metrics, expected.metrics)
