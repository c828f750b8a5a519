"""A file is data: it runs no code unasked, and cannot take the machine's memory."""

import io
import json
import re
import shutil
import sys
import time
import tracemalloc
import zipfile
from importlib.metadata import EntryPoint

import pytest
import yaml
from helpers import FIXTURES, document

from evorep import InputError, maze, social
from evorep.core import names, resources
from evorep.core.settings import flattened
from evorep.runs import checkpoint


@pytest.fixture
def stranger(tmp_path, monkeypatch):
    """A module that the tests can see being imported."""
    (tmp_path / "stranger.py").write_text(
        "from evorep.social import *\nrule = plasticity_rule(lambda w, pre, post: pre)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(names, "given", set())
    yield
    sys.modules.pop("stranger", None)


def run_naming(folder, key, path):
    stored = checkpoint.read(FIXTURES / "checkpoint-1-social.npz")
    *sections, last = key.split(".")
    node = stored.header.config
    for section in sections:
        node = node[section]
    node[last] = path
    folder.mkdir()
    checkpoint.save(folder, stored.header, stored.context, None)
    (folder / "config.yaml").write_text(yaml.safe_dump(stored.header.config))
    shutil.copy(FIXTURES / "social-first-order.json", folder / "champion.json")
    assert flattened(stored.header.config)[key] == path


@pytest.mark.parametrize("path", ["stranger.rule", "evorep.cli.process.subprocess.run", "evorep.social.save"])
@pytest.mark.parametrize("key", names.KEYS)
def test_a_run_folder_runs_no_code(evorep, stranger, tmp_path, key, path):
    run_naming(tmp_path / "r", key, path)
    for arguments in (
        ["resume", "r"],
        ["evaluate", "r/checkpoint.npz"],
        *[["analyze", "r"]] * (key == "task._target_"),
    ):
        status, _, err = evorep(*arguments)
        assert status == 2 and f"pass {key}={path}" in err
    assert evorep("run", "hydra.run.dir=r")[0] == 2 and evorep("report", "r")[0] == 0
    assert "stranger" not in sys.modules


@pytest.mark.parametrize(
    ("named", "key"),
    [
        ({"rule": "stranger.rule"}, "task.rule"),
        ({"model": "stranger.Social"}, "task._target_"),
        ({"task": {"_target_": "stranger.Social"}}, "task._target_"),
    ],
)
def test_a_genome_runs_no_code(evorep, stranger, tmp_path, named, key):
    (tmp_path / "g.json").write_text(json.dumps(document("social-first-order") | named))
    status, _, err = evorep("evaluate", "g.json")
    assert status == 2 and f"pass {key}=stranger." in err
    if "task" not in named:
        assert evorep("run", "init=g.json")[0] == 2
        with pytest.raises(InputError):
            social.load("g.json")
    assert "stranger" not in sys.modules


def test_a_rule_is_loaded_once_it_is_given_or_installed(stranger, tmp_path, monkeypatch):
    (path := tmp_path / "g.json").write_text(json.dumps(document("social-first-order") | {"rule": "stranger.rule"}))
    assert social.load(path, rule="stranger.rule").network.rule == "stranger.rule"
    names.given.clear()
    monkeypatch.setattr(
        names, "entry_points", lambda group: [EntryPoint("any", "stranger:rule", "evorep")] * (group == "evorep")
    )
    assert social.load(path).network.rule == "stranger.rule"


def padded_checkpoint():
    content = io.BytesIO((FIXTURES / "checkpoint-1-social.npz").read_bytes())
    with (
        zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x.npy", "w") as file,
    ):
        for _ in range(300):
            file.write(bytes(2**20))
    return content.getvalue()


def genome_with(**fields):
    return json.dumps(document("social-first-order") | fields, separators=(",", ":")).encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.json", lambda: genome_with(connections=[0] * 9_500_000), "more values than the limit"),
        ("g.json", lambda: genome_with(connections=[0] * 1_500_000), r"connections\[0\]"),
        ("g.json", lambda: genome_with(partner=[[None] * 1_500_000]), r"partner\[0\]\[0\]"),
        ("g.json", lambda: genome_with(**{f"k{x}": 0 for x in range(20_000)}), "more keys than the limit"),
        ("g.json", lambda: genome_with(version="N").replace(b'"N"', b"9" * 5000), "more digits than the limit"),
        ("g.json", lambda: b"[" * 1_000_000, "not valid JSON"),
        ("checkpoint.npz", padded_checkpoint, "unpacks to more than the limit"),
    ],
)
def test_a_file_past_a_limit_is_refused_quickly_and_cheaply(evorep, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    started = time.monotonic()
    tracemalloc.start()
    status, _, err = evorep("evaluate", name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == 2 and re.search(message, err), err
    assert peak < 200e6 and time.monotonic() - started < 10


def test_a_configuration_that_unfolds_without_end_is_not_unfolded(evorep, tmp_path):
    levels = [f"l{level}: &l{level} {{a: *l{level - 1}, b: *l{level - 1}}}" for level in range(1, 60)]
    (tmp_path / "config.yaml").write_text("\n".join(["l0: &l0 1", *levels]))
    (tmp_path / "summary.json").write_text("{}")
    assert evorep("report", ".")[0] == 0 and "aliases" in (tmp_path / "runs.csv").read_text()


def test_champions_load_by_name():
    assert maze.load("best-maze").genome.active.sum() == 14 and social.load("best-first-order").task["order"] == 1


@pytest.mark.parametrize(
    ("membership", "files", "variables"),
    [
        ("0::/job/step", {"job/memory.max": 2**30, "job/step/memory.max": "max", "job/cpu.max": "50000 100000"}, {}),
        (
            "4:memory:/hidden\n3:cpu,cpuacct:/",
            {"memory/memory.limit_in_bytes": 2**30, "cpu/cpu.cfs_quota_us": 100, "cpu/cpu.cfs_period_us": 100},
            {},
        ),
        ("", {}, {"SLURM_MEM_PER_CPU": "1024", "SLURM_CPUS_ON_NODE": "1"}),
    ],
)
def test_a_containers_or_a_jobs_limits_count(tmp_path, monkeypatch, membership, files, variables):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr("os.environ", variables)
    assert resources.cores() == 1 and resources.free_memory() < 2**30
