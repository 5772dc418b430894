"""The part of the warm-up that reaches the reader's kernels which only some inputs and options need."""

from dataclasses import replace

from delune.calling.haplotagging import write_haplotagged
from delune.genome.sequence import encode
from delune.genome.windows import Window
from delune.reads.alignments import Alignments, ReadFilter, SpanReads
from delune.reads.cigars import spell_out_matches
from delune.reads.primers import Primers


def warm_up_reading(alignments: Alignments, span: Window) -> None:
    """`alignments` are made-up ones, in a folder that may be written to."""
    for reads in SpanReads(replace(alignments, primers=Primers({})), span, ReadFilter()):
        spell_out_matches(reads, encode("A"))
    write_haplotagged(alignments, [], alignments.path.with_name("haplotagged.bam"))
