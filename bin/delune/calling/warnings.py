"""What a finished run's counts say that its user should know."""

from collections import Counter
from collections.abc import Iterator

from delune.calling.outputs import Totals
from delune.calling.plan import Plan

_ENOUGH_SAMPLES = 100  # of depth, which stand for 10 kb
_HALF, _WHOLE = (0.3, 0.65), (0.85, 1.3)  # X's depth, as a share of the autosomes'
_ENOUGH_VARIANTS = 30
_FEW_HETEROZYGOUS = 0.1


def mean_depth(tally: Counter[str], kind: str = "") -> float:
    """Over the bases that are to be called and have reads. `kind` is a prefix such as `x_`."""
    return tally[f"{kind}depth_sum"] / max(1, tally[f"{kind}depth_samples"])


def warnings_of(plan: Plan, totals: Totals) -> list[str]:
    return [*_of_reads(totals), *_of_ploidy(totals.tally), *_of_sex(plan, totals.tally)]


def _of_reads(totals: Totals) -> Iterator[str]:
    tally, contigs = totals.tally, list(+totals.poorly_mapped)
    if contigs:
        names = ", ".join(contigs[:3]) + (f" and {len(contigs) - 3:,} other contigs" if len(contigs) > 3 else "")
        yield f"most reads were left out for low mapping quality on {names}. Check the alignment, or lower --min-mq."
    elif not tally["reads_kept"]:
        yield "there were no usable reads."
    if tally["reads_kept_without_qualities"]:
        yield f"{tally['reads_kept_without_qualities']:,} reads have no base qualities, which costs accuracy."


def _of_ploidy(tally: Counter[str]) -> Iterator[str]:
    variants = tally["snps"] + tally["indels"] - tally["haploid"]
    if variants >= _ENOUGH_VARIANTS and tally["heterozygous"] < _FEW_HETEROZYGOUS * variants:
        yield (
            f"only {tally['heterozygous']:,} of {variants:,} diploid variants are heterozygous. "
            "If the sample is haploid, give --ploidy 1."
        )


def _of_sex(plan: Plan, tally: Counter[str]) -> Iterator[str]:
    if plan.ploidy.copies == 1 or min(tally["x_depth_samples"], tally["autosome_depth_samples"]) < _ENOUGH_SAMPLES:
        return
    share = mean_depth(tally, "x_") / mean_depth(tally, "autosome_")
    seen = f"{plan.ploidy.x} has {share:.0%} of the autosomes' depth, which suggests"
    if _HALF[0] <= share <= _HALF[1] and plan.ploidy.sex != "XY":
        yield f"{seen} an XY sample, but it was called as diploid. If it is XY, give --sex XY."
    if _WHOLE[0] <= share <= _WHOLE[1] and plan.ploidy.sex == "XY":
        yield f"{seen} an XX sample, but it was called as haploid. Check --sex."
