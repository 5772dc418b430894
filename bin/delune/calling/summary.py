"""A run's outputs, and what it did, for a person and for a program."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from delune import __version__
from delune.calling.plan import Plan
from delune.genome.reference import Reference
from delune.stages.merge import WindowRecords, merge

RUN, FIRST_STAGE = ".run.json", ".pileup.vcf.gz"
GVCF, MASK, HAPLOTAGS = ".g.vcf.gz", ".mask.bed", ".haplotags.pickle"
_NOT_FILTERS = ("reads_kept", "reads_kept_without_qualities")


def sibling(output: Path, suffix: str) -> Path:
    """The name of another output of the run: `calls.vcf.gz` has `calls<suffix>` beside it."""
    return output.with_name(output.name.removesuffix(".vcf.gz") + suffix)


def write_calls(
    plan: Plan, parts: Iterable[WindowRecords], reference: Reference, scratch: Path, output: Path
) -> Counter[str]:
    """Write the VCF, any first-stage VCF and the run's summary. Return the summed tallies."""
    first_stage = sibling(output, FIRST_STAGE) if plan.keep_first_stage else None
    tally = merge(plan.header, plan.windows, parts, reference, scratch, output, first_stage)
    (scratch / "run.json").write_text(json.dumps(_summary(plan, tally), indent=2) + "\n", encoding="utf-8")
    (scratch / "run.json").replace(sibling(output, RUN))
    return tally


def _summary(plan: Plan, tally: Counter[str]) -> dict[str, Any]:
    histograms: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for name, value in (key.split(":") for key in tally if ":" in key):
        histograms[name][int(value)] = tally[f"{name}:{value}"]
    return {
        "delune_version": __version__,
        "sample": plan.sample,
        "model": plan.model_name,
        "model_reason": plan.model_reason,
        "notes": plan.notes,
        "min_qual": plan.min_qual,
        "pileup_only": plan.pileup_only,
        "warnings": _warnings(tally),
        "mean_depth": round(_mean_depth(tally), 2),
        "reads_left_out": _left_out(tally),
        "counts": {name: count for name, count in sorted(tally.items()) if ":" not in name},
        "histograms": {name: dict(sorted(bins.items())) for name, bins in sorted(histograms.items())},
    }


def _left_out(tally: Counter[str]) -> dict[str, int]:
    return {
        name.removeprefix("reads_").replace("_", " "): count
        for name, count in sorted(tally.items())
        if name.startswith("reads_") and name not in _NOT_FILTERS
    }


def _mean_depth(tally: Counter[str]) -> float:
    return tally["depth_sum"] / max(1, tally["depth_samples"])


def _warnings(tally: Counter[str]) -> list[str]:
    warnings = []
    if tally["reads_low_mapping_quality"] > tally["reads_kept"]:
        warnings.append("most reads were left out for low mapping quality. Check the alignment, or lower --min-mq.")
    elif not tally["reads_kept"]:
        warnings.append("there were no usable reads.")
    if tally["reads_kept_without_qualities"]:
        warnings.append(
            f"{tally['reads_kept_without_qualities']:,} reads have no base qualities, which costs accuracy."
        )
    return warnings


def describe(plan: Plan, tally: Counter[str]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in _left_out(tally).items())
    lines = [
        f"Sample    {plan.sample}",
        f"Reads     {tally['reads_kept']:,} used, {_mean_depth(tally):.0f}x where there are any"
        + (f"; left out: {reasons}" if reasons else ""),
        f"Variants  {tally['snps']:,} SNPs and {tally['indels']:,} indels pass; {tally['low_quality']:,} are LowQual",
        f"Stages    {tally['records_from_pileup']:,} records from pileup, "
        f"{tally['records_from_full_alignment']:,} from full alignment",
    ]
    return "\n".join([*lines, *(f"warning: {warning}" for warning in _warnings(tally))])
