"""The plan of a run: checked inputs, a model, and the windows to call."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from delune.calling.inputs import (
    checked_alignments,
    checked_par,
    checked_regions,
    contigs_with_reads,
    sample_name,
    with_primers,
)
from delune.calling.model_choice import choose_model
from delune.errors import DeluneError
from delune.genome.ploidy import sample_ploidy
from delune.genome.reference import Reference, indexed_reference
from delune.genome.regions import Regions
from delune.genome.windows import MARGIN, SHORT_READ_MARGIN, Window, windows_around, windows_over
from delune.models.folder import Model, bundled_folder
from delune.reads.alignments import FLAG_NAMES, Alignments
from delune.stages.settings import Settings
from delune.variants.listed import SiteList, read_sites
from delune.variants.vcf import header

log = logging.getLogger(__name__)

_SHARES = ("var_pct_full", "ref_pct_full", "var_pct_phasing")
_AS_ASKED = ("min_qual", "gvcf", "phase", "haplotag", "diploid_gt")


@dataclass(frozen=True)
class Request:
    """What the user asked for. The names are those of the options."""

    bam: Path
    ref: Path
    index: Path | None = None
    sample: str | None = None
    platform: str | None = None
    model: str | None = None
    bundled: Path | None = None
    regions: Path | None = None
    sites: Path | None = None
    primers: Path | None = None
    ploidy: int = 2
    sex: str | None = None
    par: Path | None = None
    diploid_mitochondria: bool = False
    gvcf: bool = False
    phase: bool = False
    haplotag: bool = False
    diploid_gt: bool = False
    var_pct_full: float | None = None
    ref_pct_full: float | None = None
    var_pct_phasing: float | None = None
    min_mq: int | None = None
    min_af: float | None = None
    snp_min_af: float | None = None
    indel_min_af: float | None = None
    min_depth: int | None = None
    contigs: Collection[str] | None = None  # Others are skipped, as are those named here that the files lack.
    no_safeguards: bool = False
    fast: bool = False
    min_qual: float = 2
    pileup_only: bool = False
    keep_first_stage: bool = False


@dataclass(frozen=True)
class Plan(Settings):
    """All that the stages need besides the reads, the reference and the model. It holds no paths."""

    sample: str
    model_name: str
    model_reason: str
    header: str
    windows: list[Window]
    notes: dict[str, str] = field(default_factory=dict)  # The settings that the header and the report state.


@dataclass(frozen=True)
class Job:
    plan: Plan
    alignments: Alignments
    reference: Reference
    model: Model


def prepare(request: Request, work: Path) -> Job:
    """Check every input and choose the model. Only a missing FASTA index is written, in `work`."""
    reference = indexed_reference(request.ref, work)
    alignments = with_primers(checked_alignments(request.bam, request.index, reference), request.primers, reference)
    regions, sites = _targets(request, reference)
    par = checked_par(request.par, reference)
    ploidy = sample_ploidy(reference.lengths, request.ploidy, request.sex, par, request.diploid_mitochondria)
    wanted = set(regions.intervals) if regions else None
    if request.contigs is not None:
        wanted = set(request.contigs) if wanted is None else wanted.intersection(request.contigs)
    contigs = [contig for contig in contigs_with_reads(alignments, reference, wanted) if not ploidy.lacks(contig)]
    windows = _windows(contigs, reference, regions, MARGIN)
    bundled = request.bundled or bundled_folder()
    model, reason = choose_model(alignments, windows, bundled, request.model, request.platform, fast=request.fast)
    model = _with_thresholds(model, request)
    log.info("Model %s: %s.", model.name, reason)
    margin = SHORT_READ_MARGIN if model.platform == "illumina" else MARGIN
    pileup_only = request.pileup_only or "full_alignment" not in model.stages
    sample = sample_name(alignments, request.sample)
    safeguards = not request.no_safeguards and model.stages["pileup"]["network"] == "compact_pileup"
    notes = _notes(model, reason) | _request_notes(request) | {"safeguards": "on" if safeguards else "off"}
    plan = Plan(
        sample=sample,
        model_name=model.name,
        model_reason=reason,
        header=header(sample, reference.lengths, request.min_qual, notes),
        windows=windows if margin == MARGIN or regions is None else _windows(contigs, reference, regions, margin),
        notes=notes,
        regions=regions,
        sites=sites,
        primers=alignments.primers,
        ploidy=ploidy,
        margin=margin,
        longest_indel=model.longest_indel,
        safeguards=safeguards,
        pileup_only=pileup_only,
        keep_first_stage=request.keep_first_stage and not pileup_only,
        **{name: getattr(request, name) for name in _AS_ASKED},
    )
    return Job(plan, alignments, reference, model)


def _targets(request: Request, reference: Reference) -> tuple[Regions | None, SiteList | None]:
    regions = checked_regions(request.regions, reference)
    if request.sites is None:
        return regions and regions.cut_to(reference.lengths), None
    if request.gvcf:
        raise DeluneError(f"{request.sites}: --sites calls nothing else, and a gVCF has every base. Give one of them.")
    sites = read_sites(request.sites, reference, regions)
    return sites.regions(), sites


def _windows(contigs: list[str], reference: Reference, regions: Regions | None, margin: int) -> list[Window]:
    if regions is None:
        return [window for contig in contigs for window in windows_over(contig, 0, reference.lengths[contig])]
    return [window for contig in contigs for window in windows_around(contig, regions.intervals[contig], margin)]


def subsampled(job: Job, fraction: float) -> Job:
    """The same job on a share of the molecules, which its header states."""
    notes = job.plan.notes | {"subsample": f"{fraction:.2%} of the molecules"}
    text = header(job.plan.sample, job.reference.lengths, job.plan.min_qual, notes)
    return replace(
        job,
        plan=replace(job.plan, header=text, notes=notes, keep_first_stage=False, gvcf=False, haplotag=False),
        model=replace(job.model, read_filter=replace(job.model.read_filter, fraction=fraction)),
    )


def _with_thresholds(model: Model, request: Request) -> Model:
    both: dict[str, Any] = (
        {} if request.min_af is None else {"snp_min_af": request.min_af, "indel_min_af": request.min_af}
    )
    return replace(
        model,
        read_filter=replace(model.read_filter, **_given(request, "min_mq")),
        candidates=replace(model.candidates, **both | _given(request, "snp_min_af", "indel_min_af", "min_depth")),
        routing=replace(model.routing, **_given(request, *_SHARES)),
    )


def _given(values: object, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(values, name)) is not None}


def _notes(model: Model, reason: str) -> dict[str, str]:
    filters, rule = model.read_filter, model.candidates
    dropped = [name for bit, name in FLAG_NAMES.items() if filters.dropped_flags & bit]
    dropped += ["improper_pair"] * filters.proper_pairs
    training = model.training.get("summary", "not recorded")
    log.info("It was trained on: %s.", training)
    notes = {
        "model": f"{model.name} ({reason})",
        "model_training": training,
        "read_filters": f"{', '.join(dropped)}, mapping quality below {filters.min_mq}",
        "candidates": f"depth {rule.min_depth}, SNP fraction {rule.snp_min_af:g}, indel fraction {rule.indel_min_af:g}",
    }
    if shares := _given(model.routing, *_SHARES):
        notes["routing"] = ", ".join(f"{name} {share:g}" for name, share in shares.items())
    return notes | model.source


def _request_notes(request: Request) -> dict[str, str]:
    files = {name: path.name for name, path in _given(request, "regions", "sites", "primers", "par").items()}
    return {"ploidy": ", ".join(filter(None, [str(request.ploidy), request.sex]))} | files
