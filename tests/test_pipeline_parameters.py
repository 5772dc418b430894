"""The schema, and what the pipeline does with it before any task starts."""

import argparse
import json
import subprocess

import jsonschema
import pytest

from conftest import ROOT
from delune import __version__
from delune.cli.call_options import add_call_options
from delune.cli.train_options import add_train_options
from pipelines import BAM, REF, STRICT, environment, finished, needs_nextflow, pipeline

SCHEMA = json.loads((ROOT / "nextflow_schema.json").read_text())
RULES = {name: rule for group in SCHEMA["$defs"].values() for name, rule in group["properties"].items()}


def configuration(folder, *arguments, **env):
    command = ["nextflow", "config", "-flat", *arguments, ROOT]
    text = subprocess.run(command, cwd=folder, env=environment(**env), capture_output=True, text=True, check=True)
    return dict(line.split(" = ", 1) for line in text.stdout.splitlines() if " = " in line)


def test_the_schema_is_valid_and_complete():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert [part["$ref"] for part in SCHEMA["allOf"]] == [f"#/$defs/{name}" for name in SCHEMA["$defs"]]
    assert all(rule["description"] for rule in RULES.values())


@pytest.mark.parametrize(("add", "group"), [(add_call_options, "calling"), (add_train_options, "training")])
def test_the_pipeline_has_every_option_of_the_command(add, group):
    add(parser := argparse.ArgumentParser())
    options = vars(parser.parse_args(["--bam", "b", "--ref", "r"])).keys()
    assert SCHEMA["$defs"][group]["properties"].keys() <= options <= RULES.keys()


@needs_nextflow
def test_the_schema_has_the_configs_parameters_and_defaults(tmp_path):
    settings = configuration(tmp_path)
    defaults = {name.removeprefix("params."): value for name, value in settings.items() if name.startswith("params.")}
    assert defaults == {name: json.dumps(rule.get("default")).replace('"', "'") for name, rule in RULES.items()}
    assert settings["manifest.version"] == settings["process.ext.version"] == f"'{__version__}'"


@needs_nextflow
@pytest.mark.parametrize("env", [{}, STRICT])
def test_help_lists_every_parameter(tmp_path, env):
    run = pipeline(tmp_path, "--help", env=env)
    assert run.status == 0 and not run.tasks
    assert all(f"--{name} " in run.console and rule["description"] in run.console for name, rule in RULES.items())


@needs_nextflow
@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--regoins", "a.bed"], {}, "--regoins is not a parameter. Did you mean --regions?"),
        (["--min-mq", "3"], STRICT, "Did you mean --min_mq?"),
        (["--platform", "hifl"], {}, "--platform must be one of ont, hifi, illumina, not 'hifl'. Did you mean hifi?"),
        (["--pileup_only", "yes"], STRICT, "--pileup_only must be true or false, not 'yes'."),
        (["--chunk_size", "5Mb"], {}, "--chunk_size must be a whole number, not '5Mb'."),
        (["--min_af", "8"], STRICT, "--min_af must be from 0 to 1, not 8."),
        (["--coverages", "10"], {}, "--coverages is for scoring the calls. Give a truth set with --truth."),
        (["--input", "samples.csv"], {}, "--bam is for one sample, and --input for many."),
        (["--workflow", "train", "--gvcf"], {}, "--gvcf is for --workflow call."),
        (["--vcf", "calls.vcf"], {}, "--vcf is for --workflow benchmark."),
        (["--sample"], {}, "--sample needs a value."),
        (["--bam", "absent.bam"], STRICT, "absent.bam: no such file. Check the path given to --bam."),
    ],
)
def test_a_wrong_parameter_is_an_early_error(tmp_path, arguments, env, message):
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, *arguments, env=env)
    assert run.status == 1 and not run.tasks
    assert run.console.count(message) == 1, run.console


@needs_nextflow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sites", "results/x/x.vcf.gz"], "x.vcf.gz: an output would replace this input"),
        (["--workflow", "train"], "model: a model is already here"),
    ],
)
def test_an_earlier_runs_results_are_not_lost(tmp_path, arguments, message):
    for name in ("x", "model"):
        (tmp_path / "results" / name).mkdir(parents=True)
    (tmp_path / "results/x/x.vcf.gz").touch()
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, *arguments)
    assert run.status == 1 and not run.tasks and message in run.console


PROBE = """
process PROBE {
    label 'LABEL'
    ext wants_gpu: { meta?.large_networks }

    input:
    val meta

    exec:
    def names = ['container', 'containerOptions', 'clusterOptions', 'queue', 'cpus', 'memory', 'time']
    def requests = names.collectEntries { name -> [name, task[name]?.toString()] }
    println('requests ' + groovy.json.JsonOutput.toJson(requests + [accelerator: task.accelerator?.request]))
}

workflow {
    PROBE([large_networks: LARGE])
}
"""


@needs_nextflow
@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (
            ["-profile", "docker", "--max_cpus", "1", "--max_memory", "1.GB", "--max_time", "3h"],
            {"container": f"delune.invalid/delune-train:{__version__}", "containerOptions": "", "accelerator": None}
            | {"cpus": "1", "memory": "1 GB", "time": "3h"},
        ),
        (
            ["-profile", "gpu,docker", "--registry", "example.invalid/lab/"],
            {"container": f"example.invalid/lab/delune-train_cuda:{__version__}", "containerOptions": "--gpus all"},
        ),
        (["-profile", "podman,gpu"], {"containerOptions": "--device nvidia.com/gpu=all"}),
        (
            ["-profile", "slurm,apptainer,gpu", "--registry", "/sif", "--account", "lab", "--gpu_queue", "fast"],
            {"container": f"/sif/delune-train_cuda-{__version__}.sif", "containerOptions": "--nv", "queue": "fast"}
            | {"clusterOptions": "--account=lab --gres=gpu:1"},
        ),
        (["-profile", "awsbatch,gpu", "--queue", "spot"], {"accelerator": 1, "queue": "spot"}),
    ],
)
def test_each_place_makes_its_own_request_for_the_gpu_label(tmp_path, arguments, wanted):
    assert wanted.items() <= requests_of(tmp_path, "gpu", arguments).items()


@needs_nextflow
@pytest.mark.parametrize(
    ("label", "large", "image", "options", "accelerator"),
    [("full_alignment", "true", "call_cuda", "--gpus all", 1), ("pileup", "false", "pileup", "", None)],
)
def test_calling_asks_for_a_gpu_only_for_the_papers_networks(tmp_path, label, large, image, options, accelerator):
    requests = requests_of(tmp_path, label, ["-profile", "gpu,docker"], large)
    assert requests["container"] == f"delune.invalid/delune-{image}:{__version__}"
    assert (requests["containerOptions"], requests["accelerator"]) == (options, accelerator)


def requests_of(tmp_path, label, arguments, large="false"):
    """The probe runs inside Nextflow, so nothing is submitted and no engine starts."""
    (tmp_path / "probe.nf").write_text(PROBE.replace("LABEL", label).replace("LARGE", large))
    local = "process.executor = 'local'\ndocker.enabled = false\npodman.enabled = false\napptainer.enabled = false"
    (tmp_path / "local.config").write_text(local)
    command = ["nextflow", "run", "probe.nf", "-c", ROOT / "nextflow.config", "-c", "local.config", *arguments]
    run = finished(tmp_path, command, environment())
    assert run.status == 0, run.console
    return json.loads(run.console.split("requests ")[1].splitlines()[0])


@needs_nextflow
def test_the_batch_profile_holds_its_settings_under_the_strict_parser(tmp_path):
    settings = configuration(tmp_path, "-profile", "awsbatch,singularity,test", NXF_PLUGINS_DEFAULT="false", **STRICT)
    assert settings["process.executor"] == "'awsbatch'"
    assert settings["aws.batch.maxSpotAttempts"] == "5"
    assert settings["singularity.enabled"] == "true"


@needs_nextflow
def test_no_profile_drops_a_labels_image_or_resources(tmp_path):
    labelled = {name: value for name, value in configuration(tmp_path).items() if "withLabel" in name}
    assert labelled and labelled.items() <= configuration(tmp_path, "-profile", "slurm,awsbatch,gpu,docker").items()


@needs_nextflow
def test_apptainer_with_no_images_says_how_to_get_them(tmp_path):
    run = pipeline(tmp_path, "-profile", "test,apptainer")
    assert run.status == 1 and not run.tasks
    assert "containers/build --sif FOLDER" in run.console
