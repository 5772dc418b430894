"""The last step: put the model together, and score it and its baseline where neither stage was fitted."""

import json
import logging
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from delune.benchmark.comparing import score_vcf
from delune.benchmark.scores import Counts
from delune.calling.plan import Request, prepare, subsampled
from delune.calling.summary import write_calls
from delune.calling.workers import call_chunks
from delune.genome.regions import Regions
from delune.models.folder import Model, load_model
from delune.training.planning import Planned, TrainingPlan, load
from delune.training.planting import plant
from delune.training.sources import Opened, stretches
from delune.training.starting import copy_model
from delune.training.truth import Sample
from delune.training.views import mean_depth
from delune.variants.spelling import apply_edits

KINDS = ("SNP", "Indel")
NEW, BASELINE = "new", "baseline"
PLANTED = "planted variants"
_PLANTED_BASES, _PLANTED_STRETCH = 200_000, 30_000
_LOWER_DEPTHS = (20, 10)  # In deep reads even a poor model finds every planted variant.


class Test(NamedTuple):
    """Reads to score on. Tests of one name are pooled."""

    name: str
    bam: Path
    ref: Path
    truth: Path
    regions: Regions
    fraction: float = 1  # of the reads


def finish(plan_folder: Path, stages: Sequence[Path], folder: Path) -> Model:
    """Write the model into `folder`, from the folders that fitting wrote."""
    plan: TrainingPlan = load(plan_folder / "plan.pickle")
    curves = {}
    for path in (path for stage in stages for path in sorted(stage.iterdir())):
        if path.name.endswith(".curve.json"):
            curves[path.name.partition(".")[0]] = json.loads(path.read_bytes())
        else:
            shutil.copyfile(path, folder / path.name)
    record = plan.model.training | {"stages": {stage: curves[stage] for stage in plan.model.stages}}
    model = replace(plan.model, folder=folder, training=record)
    model.describe(folder)

    models = {NEW: folder} | ({BASELINE: plan_folder / "baseline"} if plan.baseline else {})
    sources: list[Planned] = [load(plan_folder / f"source{n}.pickle") for n in range(len(plan.recipe.sources))]
    with TemporaryDirectory(prefix="delune-") as name:
        tests = list(_real_tests(sources)) or _planted_tests(plan, sources, Path(name))
        scores = score(tests, models, Path(name))
    accuracy: dict[str, Any] = {"baseline": plan.baseline, "held_out": scores} if scores else {}
    judged = plan.recipe.held_out is None or bool(plan.recipe.held_out.intervals)
    if judged and plan.transfer and not any(source.checked.variants for source in sources):
        accuracy["kept"] = NEW if scores and _errors(scores, NEW) < _errors(scores, BASELINE) else BASELINE
    if accuracy.get("kept") == BASELINE:
        baseline = load_model(models[BASELINE])
        copy_model(baseline, folder)
        record["summary"] = baseline.training.get("summary", "not recorded")
        model = replace(baseline, folder=folder, training=record)
    model = replace(model, accuracy=accuracy)
    model.describe(folder)
    return model


def _errors(scores: dict[str, Any], model: str) -> int:
    return sum(counts["missed"] + counts["false"] for counts in scores[PLANTED][model].values())


def score(tests: Iterable[Test], models: dict[str, Path], scratch: Path) -> dict[str, Any]:
    """Counts by the test's name, the model's, and the kind of variant."""
    logging.getLogger("delune.calling").setLevel(logging.WARNING)
    totals: dict[str, Any] = defaultdict(lambda: {model: defaultdict(Counts) for model in models})
    for test in tests:
        for model, folder in models.items():
            for kind, counts in call_and_score(test, scratch, model=str(folder)).items():
                totals[test.name][model][kind] += counts
    return {
        name: {model: {kind: _described(counts[kind]) for kind in KINDS} for model, counts in by_model.items()}
        for name, by_model in totals.items()
    }


def call_and_score(test: Test, scratch: Path, **options: Any) -> dict[str, Counts]:
    """`options` are those of `delune call`."""
    with TemporaryDirectory(dir=scratch) as name:
        work = Path(name)
        lines = (f"{contig}\t{start}\t{end}\n" for contig, start, end in stretches(test.regions))
        (work / "regions.bed").write_text("".join(lines), encoding="utf-8")
        job = prepare(Request(test.bam, test.ref, sample="sample", regions=work / "regions.bed", **options), work)
        job = subsampled(job, test.fraction)
        write_calls(job.plan, call_chunks(job, [job.plan.windows], 1), job.reference, work, work / "out.vcf.gz")
        return score_vcf(work / "out.vcf.gz", test.truth, job.reference, test.regions)


def _described(counts: Counts) -> dict[str, Any]:
    f1 = None if counts.f1 is None else round(counts.f1, 4)
    return {"true": counts.truth_tp + counts.fn, "missed": counts.fn, "false": counts.fp, "f1": f1}


def _real_tests(sources: list[Planned]) -> Iterator[Test]:
    for number, planned in enumerate(sources, 1):
        source = planned.checked.source
        if source.truth and planned.held_out.intervals:
            yield Test(source.name or f"sample {number}", source.bam, source.ref, source.truth, planned.held_out)


def _planted_tests(plan: TrainingPlan, sources: list[Planned], scratch: Path) -> Iterator[Test]:
    """New variants, in the real reads at the held-out positions."""
    rng = np.random.default_rng([plan.recipe.seed, 10])
    opened = [Opened(source.checked.source, scratch) for source in sources]
    places = [
        (n, window) for n, source in enumerate(sources) for window in stretches(source.held_out, _PLANTED_STRETCH)
    ]
    wanted, bases = min(_PLANTED_BASES, (plan.recipe.planted_bases or np.inf) / 5), 0
    for turn, index in enumerate(cycle(rng.permutation(len(places)))):
        if bases >= wanted or (turn >= len(places) and not bases):
            return
        number, window = places[index]
        seen = opened[number].survey({}, sources[number].held_out, window, plan.model)
        if seen.plain.any():
            bases += int(seen.known.sum())
            sample = plant(scratch / "planted", seen, sources[number].platform, rng)
            write_truth(sample, truth := scratch / "planted" / "truth.vcf")
            depth = mean_depth(seen.pileup.counts)
            for fraction in (1, *(lower / depth for lower in _LOWER_DEPTHS if lower < depth)):
                yield Test(PLANTED, sample.alignments.path, sample.reference.path, truth, sample.confident, fraction)
            shutil.rmtree(scratch / "planted")


def write_truth(sample: Sample, path: Path) -> None:
    lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample"]
    for contig, variants in sample.variants.items():
        bases = sample.reference.fetch(contig, 0, sample.reference.lengths[contig])
        for variant in variants:
            start = max(0, variant.start - 1)
            spelt = [apply_edits(bases, start, variant.end, edits) for edits in ([], *variant.haplotypes)]
            alleles = list(dict.fromkeys(spelt))
            genotype = "|".join(str(alleles.index(allele)) for allele in spelt[1:])
            lines.append(f"{contig}\t{start + 1}\t.\t{alleles[0]}\t{','.join(alleles[1:])}\t.\tPASS\t.\tGT\t{genotype}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
