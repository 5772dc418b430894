"""Each way to get Delune calls variants with the bundled model, from outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from conftest import ROOT
from pipelines import BAM, REF, command_records, copy_project, environment, finished, needs_nextflow, pipeline, records

pytestmark = needs_nextflow


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return command_records(tmp_path_factory.mktemp("expected"))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_project(tmp_path_factory.mktemp("repository"))
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def first_run(repository, tmp_path_factory):
    """`./run -profile test` in a fresh copy, which makes the environment that calling needs."""
    env = os.environ | {"DELUNE_ENV": str(repository / ".env"), "PYTHON": sys.executable, "NXF_ANSI_LOG": "false"}
    return finished(tmp_path_factory.mktemp("first"), [repository / "run", "-profile", "test"], env)


@pytest.fixture
def pip(repository, first_run, tmp_path):
    def run(*arguments):
        command = [repository / ".env/call/bin/pip", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


def assert_no_training_packages(pip):
    installed = {line.split("==")[0].lower() for line in pip("list", "--format=freeze").splitlines()}
    assert "onnxruntime" in installed
    assert not [name for name in installed if name.startswith(("tensorflow", "keras"))]


def test_run_sets_up_and_calls_the_test_sample(first_run, pip, expected):
    assert first_run.records() == expected
    assert_no_training_packages(pip)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_command_calls_variants(way, repository, pip, tmp_path, expected):
    if way == "wheel":
        pip("wheel", "--no-deps", repository)
    pip("install", next(tmp_path.glob("*.whl")) if way == "wheel" else f"git+{repository.as_uri()}")
    delune = repository / ".env/call/bin/delune"
    run = finished(tmp_path, [delune, "call", "--bam", BAM, "--ref", REF, "--output", "x.vcf.gz"], environment())
    pip("uninstall", "--yes", "delune")
    assert run.status == 0, run.console
    assert records(tmp_path / "x.vcf.gz") == expected
    assert_no_training_packages(pip)


def test_nextflow_runs_a_git_url(repository, tmp_path, expected):
    subprocess.run(["git", "clone", "--quiet", "--bare", repository, tmp_path / "delune.git"], check=True)
    # Offline, Nextflow refuses to clone even from a folder.
    env = {"NXF_ASSETS": str(tmp_path / "assets"), "NXF_OFFLINE": "false"}
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, project=f"file:{tmp_path}/delune.git", env=env)
    assert run.records() == expected


def test_with_no_nextflow_on_path_it_comes_from_the_installer(tmp_path):
    (installer := tmp_path / "installer").write_text('#!/bin/sh\necho "installed $NXF_VER"\n')
    folders = [folder for folder in environment()["PATH"].split(os.pathsep) if not Path(folder, "nextflow").exists()]
    env = environment(PATH=os.pathsep.join(folders), DELUNE_ENV=str(tmp_path), NEXTFLOW_INSTALLER=installer.as_uri())
    env |= {"NXF_OFFLINE": "false", "NXF_VER": ""}
    run = finished(tmp_path, ["bash", "-ec", 'source "$0"; use_nextflow; nextflow', ROOT / "scripts/setup.sh"], env)
    assert run.status == 0 and "installed 25." in run.console


def test_every_requirement_has_a_pin_that_meets_it():
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    lines = subprocess.check_output(
        [sys.executable, ROOT / "scripts/requirements.py", "train", "cuda", "call-cuda", "dev"], text=True
    )
    for requirement in map(Requirement, lines.splitlines()):
        assert pins.get(requirement.name, "0") in requirement.specifier & ">0", "run scripts/pin"
