"""Time the pipeline beside `delune call` on one large sample, and on a plate of one-amplicon samples.

Nextflow must be on PATH. Containers are no children of this process, so under Docker the core time is that of the
whole machine, which should be idle.
"""

import argparse
import csv
import gzip
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import pysam
from speed import SETS, Cost, lay_end_to_end, measure

ROOT = Path(__file__).resolve().parent.parent
_TEST_SAMPLE = ["--bam", ROOT / "tests/data/reads.bam", "--ref", ROOT / "tests/data/ref.fa.gz"]
_AMPLICON, _ERROR_RATE = 1000, 0.01


def machine_seconds() -> float:
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def run_pipeline(folder: Path, docker: bool, *options: object) -> Cost:
    """Leave results/ in `folder`, and trace.tsv if the options ask for it."""
    folder.mkdir()
    (folder / "trace.config").write_text("trace.raw = true\ntrace.fields = 'process,realtime,%cpu,peak_rss'\n")
    settings = ["-c", "trace.config", *(["-profile", "docker"] if docker else [])]
    before = machine_seconds()
    with chdir(folder):
        cost = measure("nextflow", "run", ROOT, *settings, *options)
    return cost._replace(core_seconds=machine_seconds() - before) if docker else cost


def describe_tasks(folder: Path) -> str:
    if not (folder / "trace.tsv").exists():
        return ""
    costs = defaultdict(list)
    for task in csv.DictReader((folder / "trace.tsv").read_text().splitlines(), delimiter="\t"):
        seconds = float(task["realtime"]) * float(task["%cpu"]) / 1e5
        costs[task["process"].split(":")[-1]].append((seconds, int(task["peak_rss"]) / 1e6))
    return "; ".join(
        f"{len(tasks)} {name}: {sum(seconds for seconds, _ in tasks):.1f} s, {max(peak for _, peak in tasks):.0f} MB"
        for name, tasks in costs.items()
    )


def records(vcf: Path) -> list[str]:
    with gzip.open(vcf, "rt") as lines:
        return [line for line in lines if not line.startswith("#")]


def compare_with_command(laid: Path, scratch: Path, places: list[bool], tracing: list[str]) -> None:
    options = ["--bam", laid / "reads.bam", "--ref", laid / "ref.fa", "--sample", "x", "--gvcf"]
    command = measure(sys.executable, "-m", "delune", "call", *options, "--threads=2", "--output", scratch / "x.vcf.gz")
    figures = f"{command.core_seconds:.1f} | 1 | {command.wall_seconds:.0f} | {command.megabytes:.0f} MB"
    print(f"| {laid.name} | delune call | {figures} |", flush=True)
    for docker in places:
        folder = scratch / ("docker" if docker else "local")
        cost = run_pipeline(folder, docker, *tracing, *options)
        if any(records(folder / "results/x" / name) != records(scratch / name) for name in ("x.vcf.gz", "x.g.vcf.gz")):
            sys.exit(f"{laid.name}: the pipeline's records are not the command's.")
        figures = f"{cost.core_seconds:.1f} | {cost.core_seconds / command.core_seconds:.2f} | {cost.wall_seconds:.0f}"
        print(f"| {laid.name} | pipeline, {folder.name} | {figures} | {describe_tasks(folder)} |", flush=True)


def write_plate(folder: Path, count: int, depth: int) -> list[int]:
    """Write samples.csv, ref.fa and the reads. Return the 1-based position of each sample's own SNP."""
    rng = random.Random(0)
    bases = "".join(rng.choices("ACGT", k=_AMPLICON))
    (folder / "ref.fa").write_text(f">amplicon\n{bases}\n")
    header = {"SQ": [{"SN": "amplicon", "LN": _AMPLICON}], "RG": [{"ID": "run", "PL": "ONT"}]}
    positions = [rng.randrange(20, _AMPLICON - 20) for _ in range(count)]
    for sample, position in enumerate(positions):
        with pysam.AlignmentFile(str(folder / f"{sample}.bam"), "wb", header=header) as bam:
            for number in range(depth):
                read, qualities = list(bases), ["?"] * _AMPLICON
                for error in rng.sample(range(_AMPLICON), round(_ERROR_RATE * _AMPLICON)):
                    read[error], qualities[error] = rng.choice("ACGT".replace(bases[error], "")), "("
                if number % 2:
                    read[position - 1] = "CGTA"["ACGT".index(bases[position - 1])]
                fields = [number, 16 * (number // 2 % 2), "amplicon", 1, 60, f"{_AMPLICON}M", "*", 0, 0]
                line = "\t".join([*map(str, fields), "".join(read), "".join(qualities)])
                bam.write(pysam.AlignedSegment.fromstring(line, bam.header))
        pysam.index(str(folder / f"{sample}.bam"))
    rows = [f"barcode{sample},{sample}.bam\n" for sample in range(count)]
    (folder / "samples.csv").write_text("".join(["sample,bam\n", *rows]))
    return positions


def call_plate(scratch: Path, places: list[bool], count: int, depth: int) -> None:
    positions = write_plate(scratch, count, depth)
    for docker in places:
        folder = scratch / ("docker" if docker else "local")
        cost = run_pipeline(folder, docker, "--input", scratch / "samples.csv", "--ref", scratch / "ref.fa")
        for sample, position in enumerate(positions):
            lines = records(folder / f"results/barcode{sample}/barcode{sample}.vcf.gz")
            if [int(line.split("\t")[1]) for line in lines if "\tPASS\t" in line] != [position]:
                sys.exit(f"barcode{sample}: its calls are not its one SNP.")
        figures = f"{cost.core_seconds:.1f} | | {cost.wall_seconds:.0f} |"
        print(f"| {count} amplicons at {depth:,}x | pipeline, {folder.name} | {figures} |", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="where the laid-out reads are kept between runs")
    parser.add_argument("--megabases", type=float, default=250)
    parser.add_argument("--sets", nargs="*", default=SETS[1:2], help="of DATA (default: HiFi, the quickest to call)")
    parser.add_argument("--amplicons", type=int, default=96, help="samples on the plate")
    parser.add_argument("--depth", type=int, default=2000, help="of each amplicon")
    parser.add_argument("--tasks", action="store_true", help="also trace each task, which adds to the time")
    arguments = parser.parse_args(argv)
    if shutil.which("nextflow") is None:
        print("nextflow is not on PATH, so the pipeline is not timed.")
        return
    places = [False]
    if shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0:
        places.append(True)
    else:
        print("No Docker engine answers, so the pipeline is timed only without it.")
    (work := arguments.work.resolve()).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as name:
        scratch = Path(name)
        for docker in places:  # Images and kernels are made once for an installation.
            run_pipeline(scratch / f"first_{docker}", docker, *_TEST_SAMPLE, "--gvcf", "--chunk_size", 10**6)
        print("| input | run | core s | over the command | wall s | tasks: core time, peak memory |")
        print("|---" * 6 + "|")
        for each in arguments.sets:
            laid = work / f"{each}_{arguments.megabases:g}"
            if not (laid / "reads.bam.bai").exists():
                lay_end_to_end(arguments.data / each, int(arguments.megabases * 1e6), laid)
            (scratch / each).mkdir()
            compare_with_command(laid, scratch / each, places, ["-with-trace", "trace.tsv"] * arguments.tasks)
        if arguments.amplicons:
            call_plate(scratch, places, arguments.amplicons, arguments.depth)


if __name__ == "__main__":
    main()
