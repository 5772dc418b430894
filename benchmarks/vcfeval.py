"""Running RTG vcfeval and `delune benchmark` on the same files."""

import argparse
import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
DELUNE = [sys.executable, "-m", "delune"]


class Files(NamedTuple):
    vcf: Path
    truth: Path
    confident: Path
    ref: Path


class Cost(NamedTuple):
    core_seconds: float
    megabytes: float


def add_rtg_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rtg", default=shutil.which("rtg"), help="RTG Tools' launcher (default: rtg on PATH)")


def run(*command: str | Path) -> Cost:
    """Run a program quietly, and measure its core time and peak memory."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "bin")}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment)
    messages = process.stdout and process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{messages}failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run_builtin(files: Files, outdir: Path) -> Cost:
    options = [f"--{name}={path}" for name, path in files._asdict().items()]
    return run(*DELUNE, "benchmark", *options, "--sample=calls", "--outdir", outdir)


def run_vcfeval(rtg: str, files: Files, outdir: Path) -> Cost:
    """Alleles may overlap where one leaves the reference unchanged, as hap.py has it. Formatting is not measured."""
    sdf = outdir.with_suffix(".sdf")
    run(rtg, "format", "--output", sdf, files.ref)
    inputs = ["--baseline", files.truth, "--calls", files.vcf, "--evaluation-regions", files.confident]
    settings = ["--ref-overlap", "--output-mode=annotate", "--vcf-score-field=QUAL", "--threads=1"]
    return run(rtg, "vcfeval", *map(str, inputs), *settings, "--template", sdf, "--output", outdir)


def vcfeval_counts(outdir: Path) -> list[int]:
    """True positives in the truth, false negatives, true positives in the calls, and false positives."""
    _, truth_tp, query_tp, fp, fn = (outdir / "summary.txt").read_text().splitlines()[-1].split()[:5]
    return [int(number) for number in (truth_tp, fn, query_tp, fp)]


def builtin_counts(outdir: Path) -> list[int]:
    with (outdir / "calls.metrics.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["filter"] == "PASS")
    return [int(row[name]) for name in ("truth_tp", "fn", "query_tp", "fp")]
