"""Score models on real reads, at positions that no bundled model was trained on, at full depth, 20x and 10x."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pysam

from delune.benchmark.run import Inputs, benchmark
from delune.benchmark.scores import EVERYWHERE, Counts
from delune.calling.plan import Request, prepare
from delune.calling.workers import call_chunks
from delune.files import scratch_in
from delune.models.folder import bundled_folder, load_model
from delune.stages.merge import merge


class HeldOut(NamedTuple):
    name: str
    depth: int
    region: str  # a line of BED


HELD_OUT = {
    "ont_r10": [HeldOut("hg002_ont_r10_chr20_5M", 42, "chr20 5012000 5066000")],
    "hifi": [
        HeldOut("hg002_hifi_revio_chr20_9M", 41, "chr20 9020000 9127000"),
        HeldOut("hg002_hifi_revio_chr11_1M", 25, "chr11 1236000 1270000"),
    ],
    "illumina": [HeldOut("hg001_illumina_chr21_16M", 32, "chr21 16660000 16800000")],
}
DRAWS = 4  # subsamples at each lower depth, pooled


def score(data: Path, held: HeldOut, model: Path, depth: int | None, seed: int, work: Path) -> dict[str, Counts]:
    source, folder = data / held.name, work / f"{held.name}_{depth or 'full'}_{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    bam, regions, calls = source / "reads.bam", folder / "regions.bed", folder / "calls.vcf.gz"
    if depth is not None:
        bam = folder / "reads.bam"
        sampling = ["--subsample", str(depth / held.depth), "--subsample-seed", str(seed)]
        pysam.view(*sampling, "-u", "-o", str(bam), str(source / "reads.bam"), catch_stdout=False)
        pysam.index(str(bam))
    regions.write_text(held.region + "\n")
    with scratch_in(folder) as scratch:
        job = prepare(Request(bam, source / "ref.fa.gz", model=str(model), regions=regions), scratch)
        merge(job.plan.header, job.plan.windows, call_chunks(job, [job.plan.windows], 1), job.reference, scratch, calls)
    inputs = Inputs(calls, source / "truth.vcf.gz", source / "confident.bed", source / "ref.fa.gz", regions)
    scores = benchmark(inputs, folder).scores
    return {
        s.type: s.counts for s in scores if (s.subset, s.filter) == (EVERYWHERE, "PASS") and s.type in ("SNP", "Indel")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="gets the calls, and annotated VCFs that show each error")
    parser.add_argument("--models", type=Path, default=bundled_folder())
    parser.add_argument("--names", nargs="+", default=list(HELD_OUT))
    parser.add_argument("--record", action="store_true", help="write the counts into each model.json")
    arguments = parser.parse_args()
    print("| model | depth | SNPs | missed | false | F1 | indels | missed | false | F1 |\n" + "|---" * 10 + "|")
    for name in arguments.names:
        folder, accuracy = arguments.models / name, {}
        for depth in (None, 20, 10):
            totals: dict[str, Counts] = defaultdict(Counts)
            for held in HELD_OUT[name]:
                for seed in range(DRAWS if depth else 1):
                    for kind, counts in score(arguments.data, held, folder, depth, seed, arguments.work).items():
                        totals[kind] += counts
            label = f"{depth}x, {DRAWS} draws" if depth else "full"
            accuracy[label] = {
                kind: {"true": c.truth_tp + c.fn, "missed": c.fn, "false": c.fp, "f1": round(c.f1 or 0, 4)}
                for kind, c in totals.items()
            }
            cells = [
                f"{value:.4f}" if isinstance(value, float) else str(value)
                for kind in ("SNP", "Indel")
                for value in accuracy[label][kind].values()
            ]
            print(f"| {name} | {label} | {' | '.join(cells)} |", flush=True)
        if arguments.record:
            scored_on = [f"{held.name} {held.region}" for held in HELD_OUT[name]]
            replace(load_model(folder), accuracy={"scored_on": scored_on, **accuracy}).describe(folder)


if __name__ == "__main__":
    main()
