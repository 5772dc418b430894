"""From the files of `delune call` to those of `run_clair3.sh`: their names, and the records that Clair3 would keep."""

import gzip
from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pysam

from delune.calling.outputs import FIRST_STAGE, GVCF, INDEXES, RUN, sibling
from delune.variants.sites import genotype_index

MERGED, PILEUP, SECOND = "merge_output.vcf.gz", "pileup.vcf.gz", "full_alignment.vcf.gz"
MERGED_GVCF, PHASED = "merge_output.gvcf.gz", "phased_merge_output.vcf.gz"
_RENAMED = {
    ".haplotagged.bam": "phased_output.bam",
    ".haplotagged.cram": "phased_output.cram",
    RUN: "merge_output.run.json",
    ".report.html": "merge_output.report.html",
}
NAMES = (PILEUP, SECOND, MERGED_GVCF, PHASED, *_RENAMED.values(), MERGED)
_STAGE_FLAGS = {"STAGE=pileup": "P", "STAGE=full_alignment": "F"}
_FLAG_DEFINITIONS = """\
##INFO=<ID=P,Number=0,Type=Flag,Description="Called by the pileup stage">
##INFO=<ID=F,Number=0,Type=Flag,Description="Called by the full-alignment stage">
"""


class Haploid(Enum):
    """Clair3 calls as diploid, and then reads each genotype as haploid."""

    PRECISE = auto()  # Only a homozygous variant counts,
    SENSITIVE = auto()  # or a heterozygous one too, unless it has two ALT alleles.


class Layout(NamedTuple):
    contigs: Collection[str]  # The others get no record, not even of no data, so that runs by contig can be joined.
    pileup_only: bool
    phased: bool
    listed_sites: bool  # Then every site keeps its record.
    haploid: Haploid | None
    clair3_quality: bool  # whether QUAL is on Clair3's scale, which makes GQ its whole part


def write_outputs(calls: Path, layout: Layout, folder: Path) -> Path:
    """`calls` lies among its siblings in a scratch folder. The result, which is returned, appears last."""
    (ready := calls.parent / "ready").mkdir()
    edit = partial(_edited, layout, keep_all=layout.listed_sites, phased=False)
    _rewrite(calls, ready / MERGED, edit)
    if layout.pileup_only:
        _rewrite(calls, ready / PILEUP, edit)
    else:
        stage = partial(_edited, layout._replace(haploid=None), keep_all=True, phased=False)
        _rewrite(sibling(calls, FIRST_STAGE), ready / PILEUP, stage)
        _rewrite(calls, ready / SECOND, lambda line: stage(line) if "\tSTAGE=full_alignment" in line else "")
    if layout.phased:
        _rewrite(calls, ready / PHASED, partial(edit, phased=True))
    if sibling(calls, GVCF).exists():
        _rewrite(sibling(calls, GVCF), ready / MERGED_GVCF, partial(edit, keep_all=True))
    for suffix, name in _RENAMED.items():
        _move(sibling(calls, suffix), ready / name)
    (folder / MERGED).unlink(missing_ok=True)
    for name in NAMES:
        _move(ready / name, folder / name)
    return folder / MERGED


def _move(source: Path, target: Path) -> None:
    """With its index. What an earlier run left under the name goes, even if this run has nothing for it."""
    for index in (*INDEXES, ""):
        Path(f"{target}{index}").unlink(missing_ok=True)
        if Path(f"{source}{index}").exists():
            Path(f"{source}{index}").replace(f"{target}{index}")


def _rewrite(source: Path, target: Path, edit: Callable[[str], str]) -> None:
    with gzip.open(source, "rt", encoding="utf-8") as lines, pysam.BGZFile(str(target), "wb", None) as file:
        for line in lines:
            text = edit(line) if line[0] != "#" else _FLAG_DEFINITIONS * line.startswith("##INFO=<ID=STAGE,") + line
            file.write(text.encode())
    pysam.tabix_index(str(target), preset="vcf", csi=Path(f"{source}.csi").exists())


def _edited(layout: Layout, line: str, keep_all: bool, phased: bool) -> str:
    """The record as Clair3 writes it, or nothing. With `keep_all`, one that it would drop has no genotype."""
    if line.partition("\t")[0] not in layout.contigs:
        return ""
    if "\tEND=" in line and not layout.haploid:
        return line
    *fields, info, keys, values = line.rstrip("\n").split("\t")
    sample = dict(zip(keys.split(":"), values.split(":")))
    if not phased and "|" in sample["GT"]:
        sample["GT"] = "/".join(sorted(sample["GT"].split("|")))
        del sample["PS"]
    if layout.haploid:
        _make_haploid(sample, layout.haploid, alleles=fields[4].count(",") + 2)
    variant = bool(sample["GT"].strip("0./|"))
    if not variant and not keep_all:
        return ""
    if variant and layout.clair3_quality and fields[5] != ".":
        sample["GQ"] = str(int(float(fields[5])))
    if flag := _STAGE_FLAGS.get(info):
        info = f"{flag};{info}"
    return "\t".join([*fields, info, ":".join(sample), ":".join(sample.values())]) + "\n"


def _make_haploid(sample: dict[str, str], mode: Haploid, alleles: int) -> None:
    called = set(sample["GT"].replace("|", "/").split("/"))
    if mode is Haploid.SENSITIVE and len(called) == 2:
        called.discard("0")
    sample["GT"] = called.pop() if len(called) == 1 else "."
    sample.pop("PS", None)
    scaled = sample.get("PL", ".").split(",")
    if len(scaled) > alleles:  # A heterozygote that stands for its ALT allele lends it its likelihood.
        kept = [int(scaled[genotype_index(allele, allele)]) for allele in range(alleles)]
        if sample["GT"] != ".":
            kept[int(sample["GT"])] = 0
        sample["PL"] = ",".join(str(value - min(kept)) for value in kept)
