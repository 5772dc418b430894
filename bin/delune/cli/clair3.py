"""Call with the flags of run_clair3.sh, and write its file names. docs/clair3.md lists the differences."""

import argparse
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from delune.cli import call
from delune.cli.clair3_flags import add_flags, call_options, check_flags, platform_of, wants_phasing
from delune.errors import DeluneError
from delune.files import refuse_overwriting, scratch_in

if TYPE_CHECKING:
    from delune.calling.sequencing import Sequencing
    from delune.models.folder import Model

log = logging.getLogger(__name__)

_LOG = "run_clair3.log"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser)


def run(flags: argparse.Namespace) -> None:
    from delune.calling.clair3_outputs import NAMES, Haploid, Layout, write_outputs
    from delune.calling.inputs import checked_alignments, contigs_with_reads
    from delune.calling.sequencing import Sequencing
    from delune.genome.reference import indexed_reference
    from delune.genome.windows import Window
    from delune.models.clair3_speed import has_clair3_networks
    from delune.models.runtime import check_device

    inputs = [flags.bam_fn, flags.ref_fn, flags.bed_fn, flags.vcf_fn, flags.par_regions_bed]
    refuse_overwriting([flags.output / name for name in (*NAMES, _LOG)], map(Path, filter(None, inputs)))
    with scratch_in(flags.output) as scratch, _logging_to(flags.output / _LOG):
        check_flags(flags)
        if flags.use_gpu:
            os.environ["DELUNE_DEVICE"] = "cuda"
            if flags.device:
                os.environ["CUDA_VISIBLE_DEVICES"] = flags.device.replace("cuda:", "")
            check_device("cuda")
        reference = indexed_reference(flags.ref_fn, scratch)
        alignments = checked_alignments(flags.bam_fn, None, reference)
        options = call_options(flags, reference.lengths)
        contigs = contigs_with_reads(alignments, reference, options["contigs"])
        model = _model(flags, Sequencing(alignments, [Window(contig, 0, 1) for contig in contigs]))
        model.copy_for_calling(scratch / "model")

        (work := scratch / "calls").mkdir()
        parser, calls = argparse.ArgumentParser(), work / "merge_output.vcf.gz"
        call.add_arguments(parser)
        paths = {"bam": flags.bam_fn, "ref": flags.ref_fn, "model": scratch / "model", "output": calls}
        arguments = parser.parse_args([f"--{name}={path}" for name, path in paths.items()])
        call.run(argparse.Namespace(**vars(arguments) | options))
        haploid = Haploid.PRECISE if flags.haploid_precise else Haploid.SENSITIVE if flags.haploid_sensitive else None
        layout = Layout(
            options["contigs"],
            flags.pileup_only,
            wants_phasing(flags),
            bool(flags.vcf_fn),
            haploid,
            has_clair3_networks(model),
        )
        log.info("Wrote %s.", write_outputs(calls, layout, flags.output))


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    def final(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("Wrote ")  # Those files are still to be moved.

    handler = logging.FileHandler(path, "w", encoding="utf-8")
    logging.getLogger("delune").addHandler(handler)
    call.log.addFilter(final)
    try:
        yield
    except DeluneError as error:
        handler.emit(logging.makeLogRecord({"msg": f"error: {error}"}))
        raise
    finally:
        call.log.removeFilter(final)
        logging.getLogger("delune").removeHandler(handler)
        handler.close()


def _model(flags: argparse.Namespace, sequencing: "Sequencing") -> "Model":
    """With the flags that are settings of its networks."""
    from delune.calling.model_choice import find_model
    from delune.models.clair3_alleles import LONGEST_INDEL_ON_REQUEST
    from delune.models.clair3_speed import has_clair3_networks
    from delune.models.folder import bundled_folder

    stems = {"pileup": flags.pileup_model_prefix, "full_alignment": flags.fa_model_prefix}
    model, reason = find_model(sequencing, bundled_folder(), flags.model_path, platform_of(flags), stems)
    if flags.model_path == "published":
        log.info("Chose %s: %s.", model.name, reason)
    if flags.enable_dwell_time and not model.read_filter.moves:
        raise DeluneError(f"{flags.model_path}: has no dwell channel. Leave out --enable_dwell_time, or change model.")
    model = replace(model, candidates=replace(model.candidates, snps_only=flags.call_snp_only))
    if not has_clair3_networks(model):
        if flags.no_phasing_for_fa and wants_phasing(flags):
            raise DeluneError(f"{model.name}: phases once, for both uses. Leave out --no_phasing_for_fa.")
        return model
    both = {"longest_indel": LONGEST_INDEL_ON_REQUEST} if flags.enable_long_indel else {}
    second = model.stages["full_alignment"] | both | {"phased": not flags.no_phasing_for_fa}
    return replace(model, stages=model.stages | {"pileup": model.stages["pileup"] | both, "full_alignment": second})
