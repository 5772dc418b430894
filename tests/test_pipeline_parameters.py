"""The schema, and what the pipeline does with it before any task starts."""

import argparse
import json
import subprocess

import jsonschema
import pytest

from conftest import ROOT
from delune import __version__
from delune.cli.call_options import add_call_options
from pipelines import STRICT, environment, needs_nextflow, pipeline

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
    add_call_options(parser := argparse.ArgumentParser())
    assert vars(parser.parse_args(["--bam", "b", "--ref", "r"])).keys() <= RULES.keys()


@needs_nextflow
def test_the_schema_has_the_configs_parameters_and_defaults(tmp_path):
    settings = configuration(tmp_path)
    defaults = {name.removeprefix("params."): value for name, value in settings.items() if name.startswith("params.")}
    assert defaults == {name: json.dumps(rule.get("default")).replace('"', "'") for name, rule in RULES.items()}
    assert settings["manifest.version"] == f"'{__version__}'"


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
        (["--sample"], {}, "--sample needs a value."),
        (["--bam", "absent.bam"], STRICT, "absent.bam: no such file. Check the path given to --bam."),
    ],
)
def test_a_wrong_parameter_is_an_early_error(tmp_path, arguments, env, message):
    run = pipeline(tmp_path, "-profile", "test", *arguments, env=env)
    assert run.status == 1 and not run.tasks
    assert run.console.count(message) == 1, run.console
