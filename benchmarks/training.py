"""The figures of docs/training.md: training.py STEP DATA WORK.

architectures  train each through the pipeline, on ONT and HiFi at once, into WORK/<architecture>/model
table          score those models on the held-out real reads, and time them, with each share sent to the second stage
switches       train compact models with unification, phasing and the subsampled coverages off in turn
adaptation     adapt ont_r10 to R9 reads with no truth, and score it elsewhere beside ont_r9
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from folds import FOLDS, Place, reads_at, scored_regions

from delune.benchmark.scores import Counts
from delune.training.assessment import KINDS, Test, call_and_score
from delune.training.held_out import bases_in

HELD_OUT = [("chr20", 4_900_000, 5_200_000), ("chr20", 8_900_000, 9_200_000)]
SCORED = {"ont": FOLDS["ont_r10"]["A"][0], "hifi": FOLDS["hifi"]["A"][0]}
LEARNT: dict[str, dict[str, tuple[str, int, int] | None]] = {
    "ont": {f"{who}_ont_r10_{where}": None for who in ("hg001", "hg002") for where in ("chr17_43M", "chrX_153M")},
    "hifi": {
        "hg002_hifi_revio_chr5_14M": ("chr5", 13_950_000, 14_030_000),
        "hg002_hifi_revio_chr11_1M": ("chr11", 1_300_000, 1_360_000),
    },
}
BRIEFLY = {"simulated_bases": 2_600_000, "planted_bases": 1_000_000, "epochs": 4}
SMALL = {"simulated_bases": 1_000_000, "planted_bases": 400_000, "epochs": 6}
SETTINGS: dict[str, dict[str, Any]] = {
    "clair3": BRIEFLY | {"full_alignment_epochs": 2, "precision": "bfloat16"},
    "clair": BRIEFLY,
    "compact": SMALL,
}
SHARES = (0, 0.1, 0.3, 0.6, 1)
DRAWS = 4  # subsamples at a lower depth, pooled
SEEDS = (1, 2)


def write_table(path: Path, rows: Sequence[Sequence[object]]) -> Path:
    """A file that is already right is left alone, since -resume goes by its time."""
    text = "".join("\t".join(map(str, cells)) + "\n" for cells in rows)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


def inputs(data: Path, work: Path, platforms: Sequence[str]) -> list[str]:
    """The sets that have a truth lie wholly in the held-out regions, so they are scored and never learnt from."""
    rows: list[list[object]] = [["sample", "platform", "bam", "ref", "regions", "truth", "confident"]]
    for platform in platforms:
        for name, span in [*LEARNT[platform].items(), (SCORED[platform].name, None)]:
            regions = write_table(work / f"{name}.bed", [span]) if span else ""
            truth = ["" if name in LEARNT[platform] else data / name / f for f in ("truth.vcf.gz", "confident.bed")]
            rows.append([name, platform, data / name / "reads.bam", data / name / "ref.fa.gz", regions, *truth])
    sheet = write_table(work / f"{'_'.join(platforms)}.tsv", rows)
    held_out, genome = write_table(work / "held_out.bed", HELD_OUT), data / "resources" / "ref.fa.gz"
    return ["--input", str(sheet), "--held_out", str(held_out), "--genome", str(genome), "--model", "none"]


def flags(**options: Any) -> list[str]:
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def train(outdir: Path, *options: str) -> Path:
    if not (outdir / "model").exists():
        subprocess.run(
            [sys.executable, "-m", "delune", "train", *flags(outdir=outdir, threads=1), *options], check=True
        )
    return outdir / "model"


def tests(data: Path, place: Place, work: Path, depth: int | None = None) -> list[Test]:
    source, regions = data / place.name, scored_regions(data, place, work)
    folders = [work / "reads" / f"{place.name}_{depth}_{seed}" for seed in range(DRAWS if depth else 1)]
    bams = [reads_at(data, place, depth, seed, folder) for seed, folder in enumerate(folders)]
    return [Test(place.name, bam, source / "ref.fa.gz", source / "truth.vcf.gz", regions) for bam in bams]


def scored(pooled: list[Test], work: Path, model: Path | str, **options: Any) -> dict[str, Counts]:
    totals: dict[str, Counts] = defaultdict(Counts)
    for test in pooled:
        for kind, counts in call_and_score(test, work, model=str(model), **options).items():
            totals[kind] += counts
    return totals


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cells(totals: dict[str, Counts]) -> list[str]:
    return [f"{totals[kind].f1 or 0:.3f} ({totals[kind].fn}, {totals[kind].fp})" for kind in KINDS]


def architectures(data: Path, work: Path, names: Sequence[str]) -> None:
    pipeline = ["nextflow", "run", str(Path(__file__).parent.parent), "-resume", "--workflow", "train"]
    for name in names:
        (work / name).mkdir(exist_ok=True)
        options = flags(architecture=name, model_name=name, outdir=".", max_cpus=1, **SETTINGS[name])
        subprocess.run([*pipeline, *inputs(data, work / name, list(SCORED)), *options], check=True, cwd=work / name)


def table(data: Path, work: Path, names: Sequence[str]) -> None:
    row("model", "share", *(f"{p} {what}" for p in SCORED for what in ("SNPs", "indels", "core-seconds a Mb")))
    for name in names:
        for share in [None] if name == "clair" else [None, *SHARES]:
            options = {} if share is None else {"var_pct_full": share, "ref_pct_full": share}
            found = []
            for place in SCORED.values():
                (test,) = tests(data, place, work)
                scored([test], work, work / name / "model", pileup_only=True)  # loads the kernels
                started = time.process_time()
                found += cells(scored([test], work, work / name / "model", **options))
                found.append(f"{(time.process_time() - started) * 1e6 / bases_in(test.regions):.0f}")
            row(name, "default" if share is None else f"{share:.0%}", *found)


def switches(data: Path, work: Path, _: Sequence[str]) -> None:
    small = [*inputs(data, work, ["ont"]), *flags(**SMALL)]
    pools = [tests(data, SCORED["ont"], work, depth) for depth in (None, 20, 10, 6)]
    row(
        "off",
        "seed",
        *(f"{at} {kind}" for at in ("full", "20x", "10x", "6x") for kind in KINDS),
        "first SNP",
        "first Indel",
    )
    off = {"nothing": [], "unification": ["--skip_unification"], "phasing": ["--skip_phasing"]}
    for seed in SEEDS:
        for switch, options in (off | {"coverages": flags(subsamples=0)}).items():
            model = train(work / f"without_{switch}_{seed}", *small, *options, *flags(seed=seed))
            first = scored([test for pool in pools for test in pool], work, model, pileup_only=True)
            row(switch, seed, *(cell for pool in pools for cell in cells(scored(pool, work, model))), *cells(first))


def adaptation(data: Path, work: Path, _: Sequence[str]) -> None:
    row("reads", "model", *(f"{at} {kind}" for at in ("full", "20x") for kind in KINDS))
    for learnt, elsewhere in zip(FOLDS["ont_r9"]["B"], FOLDS["ont_r9"]["A"]):
        source, regions = data / learnt.name, write_table(work / "adapted.bed", [learnt[2:]])
        reads = flags(bam=source / "reads.bam", ref=source / "ref.fa.gz", regions=regions, platform="ont")
        adapted = train(work / f"adapted_{learnt.name}", *reads, *flags(model="ont_r10", **SMALL))
        for name, model in (("ont_r10", "ont_r10"), ("adapted", str(adapted)), ("ont_r9", "ont_r9")):
            pools = (tests(data, elsewhere, work, depth) for depth in (None, 20))
            row(learnt.name, name, *(cell for pool in pools for cell in cells(scored(pool, work, model))))


def main() -> None:
    steps = {step.__name__: step for step in (architectures, table, switches, adaptation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=steps)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path)
    parser.add_argument("--names", nargs="+", choices=SETTINGS, default=list(SETTINGS), help="architectures")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    steps[arguments.step](arguments.data.resolve(), arguments.work.resolve(), arguments.names)


if __name__ == "__main__":
    main()
