"""What a run did, for a person and for a program."""

import json
from collections import Counter
from pathlib import Path

from delune import __version__
from delune.calling.plan import Plan

_NOT_FILTERS = ("reads_kept", "reads_kept_without_qualities")


def sibling(output: Path, suffix: str) -> Path:
    """The name of another output of the run: `calls.vcf.gz` has `calls<suffix>` beside it."""
    return output.with_name(output.name.removesuffix(".vcf.gz") + suffix)


def write_summary(plan: Plan, tally: Counter[str], scratch: Path, output: Path) -> None:
    summary = {
        "delune_version": __version__,
        "sample": plan.sample,
        "model": plan.model_name,
        "model_reason": plan.model_reason,
        "counts": dict(sorted(tally.items())),
    }
    (scratch / "run.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    (scratch / "run.json").replace(sibling(output, ".run.json"))


def describe(plan: Plan, tally: Counter[str]) -> str:
    dropped = {
        name: count for name, count in sorted(tally.items()) if name.startswith("reads_") and name not in _NOT_FILTERS
    }
    reasons = ", ".join(f"{count:,} {name.removeprefix('reads_').replace('_', ' ')}" for name, count in dropped.items())
    depth = tally["depth_sum"] / max(1, tally["depth_samples"])
    lines = [
        f"Sample    {plan.sample}",
        f"Reads     {tally['reads_kept']:,} used, {depth:.0f}x where there are any"
        + (f"; left out: {reasons}" if reasons else ""),
        f"Variants  {tally['snps']:,} SNPs and {tally['indels']:,} indels pass; {tally['low_quality']:,} are LowQual",
        f"Stages    {tally['records_from_pileup']:,} records from pileup, "
        f"{tally['records_from_full_alignment']:,} from full alignment",
    ]
    if tally["reads_low_mapping_quality"] > tally["reads_kept"]:
        lines.append(
            "warning: most reads were left out for low mapping quality. Check the alignment, or lower --min-mq."
        )
    elif not tally["reads_kept"]:
        lines.append("warning: there were no usable reads.")
    if tally["reads_kept_without_qualities"]:
        lines.append(
            f"warning: {tally['reads_kept_without_qualities']:,} reads have no base qualities, which costs accuracy."
        )
    return "\n".join(lines)
