"""Time the merge on a genome's worth of records: one contig's calls, with gVCF and phase, under many names."""

import argparse
import resource
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from delune.calling.plan import Request, prepare
from delune.calling.summary import write_calls
from delune.calling.workers import call_chunks
from delune.genome.reference import Reference
from delune.stages.window_records import WindowRecords
from delune.variants.vcf import header


@dataclass(frozen=True)
class Copies(Reference):
    lengths: dict[str, int] = field(default_factory=dict)

    def fetch(self, contig: str, start: int, end: int) -> str:
        return "N" * (end - start)


def renamed(part: WindowRecords, contig: str) -> WindowRecords:
    old, new = f"{part.window.contig}\t".encode(), f"{contig}\t".encode()
    window = part.window._replace(contig=contig)
    return part._replace(window=window, text=part.text.replace(old, new), gvcf=part.gvcf.replace(old, new))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("laid", type=Path, help="a folder of speed.py's, with reads.bam and ref.fa")
    parser.add_argument("--records", type=int, default=5_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        job = prepare(Request(arguments.laid / "reads.bam", arguments.laid / "ref.fa", gvcf=True, phase=True), work)
        parts = list(call_chunks(job, [job.plan.windows], 1))
        records, lines = (sum(getattr(part, text).count(b"\n") for part in parts) for text in ("text", "gvcf"))
        lengths = {f"copy{number}": parts[-1].window.end for number in range(-(-arguments.records // records))}
        windows = [part.window._replace(contig=contig) for contig in lengths for part in parts]
        plan = replace(job.plan, header=header("sample", lengths, 2, {}), windows=windows)
        started, copies = time.process_time(), (renamed(part, contig) for contig in lengths for part in parts)
        write_calls(plan, copies, Copies(job.reference.path, lengths), work, work / "calls.vcf.gz")
        print(
            f"{records * len(lengths):,} records and {lines * len(lengths):,} gVCF lines in "
            f"{time.process_time() - started:.0f} core-seconds; "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB with the calling"
        )


if __name__ == "__main__":
    main()
