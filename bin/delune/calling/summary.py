"""A run's end: its files, and what it did, for a person and for a program."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from delune import __version__
from delune.calling.haplotagging import haplotagged_suffix, write_haplotagged
from delune.calling.outputs import HAPLOTAGS, RUN, VCF, Totals, optional_beside, publish, sibling, write_drafts
from delune.calling.plan import Plan
from delune.calling.tasks import read_items
from delune.calling.warnings import mean_depth, warnings_of
from delune.errors import DeluneError
from delune.files import scratch_in
from delune.genome.reference import Reference
from delune.reads.alignments import Alignments
from delune.stages.window_records import WindowRecords

_NOT_FILTERS = ("reads_kept", "reads_kept_without_qualities")


def write_calls(
    plan: Plan,
    parts: Iterable[WindowRecords],
    reference: Reference,
    scratch: Path,
    output: Path,
    alignments: Alignments | None = None,
    threads: int = 1,
) -> Totals:
    """Write the VCF, the other files that the plan asks for, and the run's summary: all of them or none.

    Without the `alignments`, any haplotags are left in a file, for another task to apply.
    """
    with scratch_in(scratch) as folder:
        draft = folder / f"draft{VCF}"
        try:
            totals = write_drafts(plan, parts, reference, draft)
            if plan.haplotag and alignments:
                tags = sibling(draft, HAPLOTAGS)
                write_haplotagged(alignments, read_items(tags), sibling(draft, haplotagged_suffix(alignments)), threads)
                tags.unlink()
            summary = _summary(plan, totals) | {"also_written": optional_beside(draft)}
            sibling(draft, RUN).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise DeluneError(f"{output}: cannot be written ({error}). Check the free space there.") from error
        publish(draft, output, alignments.path if alignments else None)
    return totals


def _summary(plan: Plan, totals: Totals) -> dict[str, Any]:
    tally = totals.tally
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
        "warnings": warnings_of(plan, totals),
        "mean_depth": round(mean_depth(tally), 2),
        "reads_left_out": _left_out(tally),
        "indels_too_long": totals.overlong,
        "counts": {name: count for name, count in sorted(tally.items()) if ":" not in name},
        "histograms": {name: dict(sorted(bins.items())) for name, bins in sorted(histograms.items())},
    }


def _left_out(tally: Counter[str]) -> dict[str, int]:
    return {
        name.removeprefix("reads_").replace("_", " "): count
        for name, count in sorted(tally.items())
        if name.startswith("reads_") and name not in _NOT_FILTERS
    }


def describe(plan: Plan, totals: Totals) -> str:
    tally = totals.tally
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in _left_out(tally).items())
    filters = ", ".join(f"{tally[key]:,} {key[7:]}" for key in sorted(tally) if key.startswith("filter_"))
    lines = [
        f"Sample    {plan.sample}",
        f"Reads     {tally['reads_kept']:,} used, {mean_depth(tally):.0f}x where there are any"
        + (f"; left out: {reasons}" if reasons else ""),
        f"Variants  {tally['snps']:,} SNPs and {tally['indels']:,} indels pass"
        + (f"; filtered: {filters}" if filters else ""),
        f"Stages    {tally['records_from_pileup']:,} records from pileup, "
        f"{tally['records_from_full_alignment']:,} from full alignment",
    ]
    if plan.keeps_phase:
        lines.append(f"Phased    {tally['phased']:,} of {tally['heterozygous']:,} heterozygous variants")
    if examples := ", ".join(totals.overlong[:3]):
        indels = f"{len(totals.overlong):,} indels of over {plan.longest_indel:,} bases"
        lines.append(f"Too long  {indels} are not called: {examples}")
        lines[-1] += f" and others that the {RUN} file lists" * (len(totals.overlong) > 3)
    return "\n".join([*lines, *(f"warning: {warning}" for warning in warnings_of(plan, totals))])
