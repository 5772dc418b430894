"""The VCF of true, false and missed variants, with the two samples and the tags of hap.py's."""

from collections.abc import Iterator

import numpy as np

from delune import __version__
from delune.benchmark.comparing import Contig
from delune.benchmark.judging import Judged, Verdict
from delune.benchmark.kinds import SNP
from delune.variants.edits import NO_EDIT, carried, growth, spans
from delune.variants.reading import Records

_WINDOW = 1 << 20
_NOTHING = b".:.:.:.:."
_TAGS = {
    "GT": ("String", "Genotype"),
    "BD": ("String", "Decision: TP, FP, FN, UNK outside the confident regions, or N if filtered"),
    "BK": ("String", "Match: gm for the genotype, am for an allele only, lm for the place only"),
    "BVT": ("String", "Variant type: SNP or INDEL"),
    "QQ": ("Float", "The call's QUAL; for a match, the lowest QUAL of the calls that it needs"),
}

_Spelling = tuple[int, bytes, bytes]  # POS, REF and ALT


def header(lengths: dict[str, int]) -> bytes:
    lines = [
        "##fileformat=VCFv4.2",
        f"##source=delune benchmark {__version__}",
        *(f"##contig=<ID={name},length={length}>" for name, length in lengths.items()),
        *(f'##FORMAT=<ID={tag},Number=1,Type={kind},Description="{text}">' for tag, (kind, text) in _TAGS.items()),
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tTRUTH\tQUERY\n",
    ]
    return "\n".join(lines).encode()


def records(contig: Contig) -> Iterator[bytes]:
    """Sorted records, a window at a time. Truth and a call share a record if they are spelt alike."""
    name, keys = contig.name.encode(), ":".join(_TAGS).encode()
    truth = _windows(contig.bases, contig.truth, contig.judgement.truth, b"FN")
    calls = _windows(contig.bases, contig.calls, contig.judgement.calls, b"FP")
    for known, called in zip(truth, calls):
        lines: list[tuple[_Spelling, bytes, bytes]] = []
        partners = {spelling: place for place, (spelling, _) in enumerate(called)}
        alone = dict(enumerate(called))
        for spelling, column in known:
            lines.append((spelling, column, alone.pop(partners.get(spelling, -1), (spelling, _NOTHING))[1]))
        lines += [(spelling, _NOTHING, column) for spelling, column in alone.values()]
        yield b"".join(
            b"%b\t%d\t.\t%b\t%b\t.\t.\t.\t%b\t%b\t%b\n" % (name, *spelling, keys, left, right)
            for spelling, left, right in sorted(lines)
        )


def _windows(bases: np.ndarray, side: Records, judged: Judged, wrong: bytes) -> Iterator[list[tuple[_Spelling, bytes]]]:
    """For each window, its variants' spellings and sample columns."""
    variants = side.variants
    first, second = carried(variants)
    starts, ends = spans(variants)
    resized = growth(variants) != 0
    padded = resized[first] | resized[second]
    # An indel takes the base before it, or at a contig's start the base after it.
    starts, ends = starts - (padded & (starts > 0)), ends + (padded & (starts == 0))
    order = np.argsort(starts, kind="stable")
    edges = np.searchsorted(starts[order], np.arange(0, len(bases) + _WINDOW, _WINDOW))
    decisions = [b"N:.", b"UNK:.", b"TP:gm", wrong + b":am", wrong + b":lm", wrong + b":."]  # In Verdict's order.
    text, values = bases.data, variants.alleles.values.data
    edit_starts, edit_ends, offsets = variants.starts.data, variants.ends.data, variants.alleles.offsets.data

    def allele(ref: bytes, start: int, edit: int) -> bytes:
        new = values[offsets[edit] : offsets[edit + 1]]
        return ref[: edit_starts[edit] - start] + new + ref[edit_ends[edit] - start :]

    for rows in np.split(order, edges[1:-1]):
        het = (variants.genotypes[rows] == NO_EDIT).any(axis=1)
        columns = [
            each[rows] for each in (starts, ends, first, second, judged.verdicts[-1], judged.kinds, judged.quals)
        ]
        window = []
        for single, start, end, one, two, verdict, kind, qual in zip(het.tolist(), *(c.tolist() for c in columns)):
            ref = bytes(text[start:end])
            alt, genotype = allele(ref, start, one), b"0/1" if single else b"1/1"
            if one != two:
                alt, genotype = b",".join(sorted([alt, allele(ref, start, two)])), b"1/2"
            score = b"%g" % qual if wrong == b"FP" or verdict == Verdict.TRUE else b"."
            column = b":".join([genotype, decisions[verdict], b"SNP" if kind & SNP else b"INDEL", score])
            window.append(((start + 1, ref, alt), column))
        yield window
