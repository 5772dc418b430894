"""The pipeline through a real one-node SLURM, Apptainer and an image registry, all started here on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from conftest import ROOT
from delune import __version__
from pipelines import (
    command_records,
    copy_project,
    docker_answers,
    environment,
    finished,
    needs_nextflow,
    pipeline,
    pipeline_command,
)

pytestmark = [needs_nextflow, pytest.mark.heavy]

STAGES = ["plan", "pileup", "phase", "full_alignment", "merge", "report"]
SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=other Nodes=ALL Default=YES State=DOWN
PartitionName=short Nodes=ALL State=UP
"""


def require(*programs):
    for program in programs:
        if not (docker_answers() if program == "docker" else shutil.which(program)):
            pytest.skip(f"{program} is not available; `.ci/run -m heavy` installs it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what):
    for _ in range(300):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail(f"{what} did not start")


@contextmanager
def daemon(*command, env=None):
    with subprocess.Popen(command, env=env) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def public_folder():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="delune-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return command_records(tmp_path_factory.mktemp("expected"))


@pytest.fixture(scope="module")
def slurm():
    """The variables that point SLURM's commands at this cluster."""
    require("munged", "slurmctld", "slurmd", "sbatch")
    if os.geteuid():
        pytest.skip("starting SLURM needs root")
    with ExitStack() as stack:
        folder = stack.enter_context(public_folder())
        host, ports = socket.gethostname().split(".")[0], [free_port(), free_port()]
        (folder / "slurm.conf").write_text(SLURM_CONF.format(host=host, ports=ports, folder=folder))
        (folder / "munge.key-file").touch(0o600)
        (folder / "munge.key-file").write_bytes(os.urandom(128))
        files = [f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")]
        stack.enter_context(daemon("munged", "--foreground", "--force", *files))
        wait_until((folder / "munge.socket").exists, "munged")
        env = environment(SLURM_CONF=str(folder / "slurm.conf"))
        stack.enter_context(daemon("slurmctld", "-D", env=env))
        stack.enter_context(daemon("slurmd", "-D", env=env))
        wait_until(lambda: b"idle" in subprocess.run(["sinfo"], env=env, capture_output=True).stdout, "SLURM")
        yield {"SLURM_CONF": env["SLURM_CONF"]}


@pytest.fixture(scope="module")
def sif_folder():
    require("docker", "apptainer")
    with public_folder() as folder:
        env = environment(APPTAINER_MKSQUASHFS_ARGS="-noD -noF")  # Compressing would take minutes.
        subprocess.run([ROOT / "containers/build", "--sif", folder, *STAGES], env=env, check=True)
        yield folder


def assert_slurm_ran(run, slurm):
    for task in run.tasks:
        job = subprocess.check_output(["scontrol", "show", "job", task["native_id"]], env=environment(**slurm))
        assert b"Partition=short" in job and b"Account=lab" in job


def test_slurm_gives_the_same_records(tmp_path, slurm, expected):
    run = pipeline(tmp_path, "-profile", "test,slurm", "--queue", "short", "--account", "lab", env=slurm)
    assert run.records() == expected
    assert_slurm_ran(run, slurm)


@pytest.mark.parametrize("profile", ["apptainer", "singularity,slurm"])
def test_apptainer_gives_an_ordinary_user_with_a_read_only_home_the_same_records(
    profile, sif_folder, expected, request
):
    slurm = request.getfixturevalue("slurm") if "slurm" in profile else {}
    user = {} if os.geteuid() else {"user": 65534, "group": 65534, "extra_groups": []}
    with public_folder() as base:
        (base / "home").mkdir(0o555)
        (folder := base / "run").mkdir()
        folder.chmod(0o777)
        # Mounting a SIF file needs FUSE; without it, Apptainer can unpack the file.
        config = f"{profile.split(',')[0]}.runOptions = '--unsquash'"
        options = ["-profile", f"test,{profile}", "--registry", sif_folder, "--queue", "short", "--account", "lab"]
        command = pipeline_command(folder, *options, project=copy_project(base / "project"), config=config)
        env = environment(HOME=str(base / "home"), NXF_HOME=str(folder / "nextflow"), **slurm)
        run = finished(folder, command, env, **user)
        assert run.records() == expected
        assert {task["container"] for task in run.tasks} == set(map(str, sif_folder.iterdir()))
        assert (folder / "results/simulated/simulated.vcf.gz").stat().st_uid != 0
        if slurm:
            assert_slurm_ran(run, slurm)


def test_pushed_images_are_pulled_with_registry(tmp_path, expected):
    require("docker", "docker-registry")
    port = free_port()
    (tmp_path / "registry.yml").write_text(
        f"version: 0.1\nlog: {{level: error, accesslog: {{disabled: true}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
        f"storage: {{filesystem: {{rootdirectory: {tmp_path}/store}}}}\n"
    )
    registry = f"127.0.0.1:{port}/lab"
    images = [f"{registry}/delune-{stage}:{__version__}" for stage in STAGES]
    with daemon("docker-registry", "serve", tmp_path / "registry.yml"):
        subprocess.run([ROOT / "containers/build", "--push", registry, *STAGES], check=True)
        subprocess.run(["docker", "image", "rm", *images], check=True)
        run = pipeline(tmp_path, "-profile", "test,docker", "--registry", registry)
        subprocess.run(["docker", "image", "rm", *images], check=True)
    assert run.records() == expected
    assert {task["container"] for task in run.tasks} == set(images)
    assert "Building" not in run.console
