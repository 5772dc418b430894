"""Loading, or else compiling, every kernel that a model uses: once for a run, never for each task."""

import random
import tempfile
from dataclasses import replace
from math import inf
from pathlib import Path

import pysam

from delune.calling.optional_kernels import warm_up_reading
from delune.calling.plan import Job, Plan
from delune.calling.workers import call_window
from delune.genome.reference import indexed_reference
from delune.genome.windows import Window
from delune.models.folder import Model, Routing
from delune.reads.alignments import Alignments, ReadFilter, SpanReads
from delune.reads.candidates import CandidateRule
from delune.reads.snps import snp_reads
from delune.stages.phase import phase
from delune.variants.spelling import edits_between

_WINDOW = Window("contig", 0, 200)


def warm_up(model: Model) -> None:
    """Call a tiny made-up sample, with every site sent through both stages."""
    model = replace(
        model, routing=Routing(inf, inf), read_filter=ReadFilter(), candidates=CandidateRule(), device="cpu"
    )
    bases = "".join(random.Random(0).choices("ACG", k=_WINDOW.end))
    with tempfile.TemporaryDirectory(prefix="delune-") as name:
        folder = Path(name)
        (folder / "index").mkdir()
        (folder / "ref.fa").write_text(f">{_WINDOW.contig}\n{bases}\n")
        reference = indexed_reference(folder / "ref.fa", folder / "index")
        alignments = Alignments(folder / "reads.bam", folder / "reads.bam.bai", reference.path)
        _write_reads(alignments.path, [bases, f"{bases[:60]}T{bases[61:120]}T{bases[121:]}"] * 10)
        plan = Plan("sample", model.name, "", "", [_WINDOW], pileup_only="full_alignment" not in model.stages)
        call_window(Job(replace(plan, safeguards=True, gvcf=True, phase=True), alignments, reference, model), _WINDOW)
        warm_up_reading(alignments, _WINDOW)
        # What follows is reached only if the model calls these SNPs, or a complex allele.
        phase(snp_reads(SpanReads(alignments, _WINDOW, model.read_filter), [(at, bases[at], "T") for at in (60, 120)]))
        edits_between("AC", "CGA")


def _write_reads(path: Path, sequences: list[str]) -> None:
    with pysam.AlignmentFile(str(path), "wb", reference_names=[_WINDOW.contig], reference_lengths=[_WINDOW.end]) as bam:
        for number, bases in enumerate(sequences):
            fields = [number, 0, _WINDOW.contig, 1, 60, f"{len(bases)}M", "*", 0, 0, bases, "I" * len(bases)]
            bam.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), bam.header))
    pysam.index(str(path))
