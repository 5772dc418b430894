"""A run's files. They are written in a scratch folder, and take their names only when all of them are whole."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pysam
import pysam.bcftools

from delune.calling.plan import Plan
from delune.calling.tasks import item_writer
from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.stages.merge import Outputs, Write, merge
from delune.stages.pileup import DEPTH_STEP
from delune.stages.window_records import WindowRecords
from delune.variants.vcf import gvcf_header

VCF, GVCF, FIRST_STAGE = ".vcf.gz", ".g.vcf.gz", ".pileup.vcf.gz"
RUN, MASK, HAPLOTAGS = ".run.json", ".mask.bed", ".haplotags.pickle"
TAGGED = (".haplotagged.bam", ".haplotagged.cram")
OPTIONAL = (GVCF, FIRST_STAGE, MASK, *TAGGED)
INDEXES = (".tbi", ".csi", ".bai", ".crai")
_TBI_LIMIT = 2**29
_MAX_SNP_SHARE = 0.3  # No aligner places reads on a reference this distant.


@dataclass(frozen=True)
class Totals:
    """What all the windows add up to."""

    tally: Counter[str] = field(default_factory=Counter)
    overlong: list[str] = field(default_factory=list)  # the places of indels that are too long to call
    # For each contig, by how many the reads that were left out for their mapping quality outnumber those kept.
    poorly_mapped: Counter[str] = field(default_factory=Counter)

    def add(self, part: WindowRecords, kind: str) -> None:
        """`kind` is that of the contig: its depth is also summed apart."""
        contig, tally = part.window.contig, part.tally
        self.tally.update(tally)
        self.tally.update({f"{kind}_{name}": tally[name] for name in ("depth_samples", "depth_sum")})
        self.overlong.extend(f"{contig}:{position}" for position in part.overlong)
        self.poorly_mapped[contig] += tally["reads_low_mapping_quality"] - tally["reads_kept"]


def sibling(output: Path, suffix: str) -> Path:
    """The name of another output of the run: `calls.vcf.gz` has `calls<suffix>` beside it."""
    return output.with_name(output.name.removesuffix(VCF) + suffix)


def write_drafts(plan: Plan, parts: Iterable[WindowRecords], reference: Reference, draft: Path) -> Totals:
    """Write the VCF as `draft`, and the other files beside it."""
    totals = Totals()
    index = INDEXES[max(reference.lengths.values()) >= _TBI_LIMIT]
    with ExitStack() as stack:
        enter = stack.enter_context
        outputs = Outputs(
            enter(_indexed(draft, plan.header, index)),
            enter(_indexed(sibling(draft, FIRST_STAGE), plan.header, index)) if plan.keep_first_stage else None,
            enter(_indexed(sibling(draft, GVCF), gvcf_header(plan.header), index)) if plan.gvcf else None,
            enter(sibling(draft, MASK).open("wb")).write if plan.writes_mask else None,
            enter(item_writer(sibling(draft, HAPLOTAGS))) if plan.haplotag else None,
        )
        merge(_counted(plan, parts, totals), reference, plan, outputs)
    tally = totals.tally
    # A list of single positions may well be one of known SNPs, so each target counts as one sample of depth at least.
    samples = max(tally["depth_samples"], sum(map(len, plan.regions.intervals.values())) if plan.regions else 0)
    if plan.sites is None and tally["snps"] > max(500, _MAX_SNP_SHARE * DEPTH_STEP * samples):
        raise DeluneError(
            f"{reference.path.name}: the reads differ from it at over {_MAX_SNP_SHARE:.0%} of bases. "
            "Give the reference that they were aligned to."
        )
    return totals


def _counted(plan: Plan, parts: Iterable[WindowRecords], totals: Totals) -> Iterator[WindowRecords]:
    """The parts, provided that they are those of all the plan's windows, in order."""
    for window, part in zip_longest(plan.windows, parts):
        if part is None or part.window != window:
            raise DeluneError("the chunks' calls are incomplete or out of order. Run the call again.")
        totals.add(part, plan.ploidy.kind_of(window.contig))
        yield part


@contextmanager
def _indexed(path: Path, header: str, index: str) -> Iterator[Write]:
    # The mode goes to htslib, with its level. The usual one, 6, takes over twice as long.
    file = pysam.BGZFile(str(path), "wb3", None)  # type: ignore[arg-type]
    try:
        file.write(header.encode())
        yield file.write
    except BaseException:
        with suppress(OSError):  # Closing fails too after a failed write, and would hide it.
            file.close()
        raise
    file.close()
    try:
        pysam.bcftools.index(f"--{index[1:]}", str(path), catch_stdout=False)
    except pysam.SamtoolsError as error:
        raise OSError("its index could not be written") from error


def optional_beside(draft: Path) -> list[str]:
    return [suffix for suffix in OPTIONAL if sibling(draft, suffix).exists()]


def publish(draft: Path, output: Path, reads: Path | None = None) -> None:
    """Move the files beside `draft` to their names beside `output`. An earlier VCF goes first, and this one last.

    What an earlier run recorded as its own goes too, lest it pass for this one's, unless it is this one's `reads`.
    """
    stem = draft.name.removesuffix(VCF)
    names = {path: sibling(output, path.name.removeprefix(stem)) for path in sorted(draft.parent.glob(f"{stem}.*"))}
    for name in [output, *names.values(), *_written_before(output)]:
        if not (reads and name.exists() and name.samefile(reads)):
            for suffix in ("", *INDEXES):
                Path(f"{name}{suffix}").unlink(missing_ok=True)
    for path in sorted(names, key=lambda path: (path == draft, path.name.endswith(VCF))):
        path.replace(names[path])


def _written_before(output: Path) -> list[Path]:
    try:
        recorded = json.loads(sibling(output, RUN).read_bytes())["also_written"]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [sibling(output, suffix) for suffix in OPTIONAL if suffix in recorded]
