"""A chunk's own reads and reference bases, for tasks that would otherwise each download the whole files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pysam

from delune.calling.plan import Job
from delune.calling.tasks import item_writer, read_items
from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.windows import Window, with_margins

REFERENCE_SLICE = "reference.pickle"


@dataclass(frozen=True)
class ReferenceSlice(Reference):
    """Stands in for the reference in the pileup stage, which fetches each window with its margins and nothing else."""

    @cached_property
    def _spans(self) -> dict[Window, tuple[int, str]]:
        """For each span, its contig's length and its bases."""
        return dict(read_items(self.path))

    @cached_property
    def lengths(self) -> dict[str, int]:
        return {span.contig: length for span, (length, _) in self._spans.items()}

    def fetch(self, contig: str, start: int, end: int) -> str:
        return self._spans[Window(contig, start, end)][1]


def write_slice(job: Job, chunk: list[Window], folder: Path, threads: int) -> None:
    """Write `reads.bam`, its CSI index and the reference slice, over the chunk's windows and their margins."""
    lengths, source = job.reference.lengths, job.alignments
    spans = [with_margins(window, lengths[window.contig], job.plan.margin) for window in chunk]
    with item_writer(folder / REFERENCE_SLICE) as write:
        for span in spans:
            write((span, (lengths[span.contig], job.reference.fetch(*span))))
    bed = folder / "spans.bed"
    bed.write_text("".join(f"{name}\t{start}\t{end}\n" for name, start, end in spans), encoding="utf-8")
    selection = ["--region-file", str(bed)] if spans else ["--header-only"]
    output = ["--bam", "--fast", "--no-PG", "--write-index", f"--threads={threads - 1}", f"-o{folder / 'reads.bam'}"]
    inputs = ["--reference", str(source.reference), "--customized-index", str(source.path), str(source.index)]
    try:
        pysam.view(*selection, *output, *inputs, catch_stdout=False)
    except pysam.SamtoolsError as error:
        raise DeluneError(
            f"{source.path}: cannot copy out a chunk's reads. The file is damaged, its index is stale, or the disk "
            "is full. Check the free space, or copy and index the file again."
        ) from error
