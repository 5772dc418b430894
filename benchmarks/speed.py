"""Time `delune call` beside `samtools view -c` and other callers, on real reads laid end to end to any size."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import leather
import pysam
from peers import installed_peers

from delune.benchmark.charts import COLOURS

READS = {
    "ont_r10": "hg002_ont_r10_chr20_5M",
    "hifi": "hg002_hifi_revio_chr20_9M",
    "illumina": "hg001_illumina_chr21_16M",
    "ont_r9": "hg002_ont_r9_chr20_59M",
}
_TITLES = {"ont_r10": "ONT R10", "hifi": "HiFi", "illumina": "Illumina", "ont_r9": "ONT R9"}
SETS = list(READS.values())
DELUNE = (sys.executable, "-m", "delune")
_SCRIPTS = ("extremes", "pipeline")  # parts that have scripts and options of their own
Rows = Iterator[dict[str, object]]


class Cost(NamedTuple):
    core_seconds: float
    wall_seconds: float
    megabytes: float  # the peak of the largest process


def lay_end_to_end(source: Path, size: int, folder: Path, layers: int = 1) -> None:
    """Write `reads.bam` and `ref.fa`: copies of the reads and their stretch of reference, on one contig.

    Each read is written `layers` times in each place, under different names.
    """
    with pysam.AlignmentFile(str(source / "reads.bam")) as bam:
        header, reads = bam.header.to_dict(), [read for read in bam if not read.is_unmapped]
    start, end = reads[0].reference_start, max(read.reference_end or 0 for read in reads)
    bases = pysam.FastaFile(str(source / "ref.fa.gz")).fetch(str(reads[0].reference_name), start, end)
    copies = -(-size // len(bases))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ref.fa").write_text(f">laid\n{bases * copies}\n")
    pysam.faidx(str(folder / "ref.fa"))
    header["SQ"] = [{"SN": "laid", "LN": len(bases) * copies}]
    originals = [
        (read, read.query_name, read.reference_start - start, read.next_reference_start - start) for read in reads
    ]
    written = f"{folder / 'reads.bam'}##idx##{folder / 'reads.bam.bai'}"
    compress = ["samtools", "view", "--no-PG", "--write-index", "-b", "-o", written, "-"]
    with (
        subprocess.Popen(compress, stdin=subprocess.PIPE) as samtools,
        pysam.AlignmentFile(samtools.stdin, "wbu", header=header) as bam,  # type: ignore[arg-type]
    ):
        for copy in range(copies):
            for read, name, position, mate in originals:
                read.reference_start = position + copy * len(bases)
                if read.next_reference_id == 0:
                    read.next_reference_start = max(0, mate + copy * len(bases))
                for layer in range(layers):
                    read.query_name = f"{name}.{copy * layers + layer}"
                    bam.write(read)
    if samtools.returncode:
        sys.exit(f"samtools could not write {folder / 'reads.bam'}.")


def measure(*command: object) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr is not None
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{messages}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024)


def print_table(rows: Rows) -> list[dict[str, Any]]:
    printed: list[dict[str, Any]] = []
    for row in rows:
        if not printed:
            print(f"\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
        cells = (f"{value:.2f}" if isinstance(value, float) else str(value) for value in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
        printed.append(row)
    return printed


@dataclass(frozen=True)
class Bench:
    """Each public method is a part, and gives the rows of one table for one kind of reads."""

    data: Path
    work: Path
    reads: str
    megabases: float
    repeats: int
    clair3_models: Path | None

    def _laid(self, megabases: float | None = None, layers: int = 1) -> Path:
        megabases = megabases or self.megabases
        folder = self.work / (f"{READS[self.reads]}_{megabases:g}" + f"_x{layers}" * (layers > 1))
        if not (folder / "reads.bam.bai").exists():
            lay_end_to_end(self.data / READS[self.reads], int(megabases * 1e6), folder, layers)
        return folder

    def _least(self, *command: object) -> Cost:
        return Cost(*map(min, zip(*(measure(*command) for _ in range(self.repeats)))))

    def _call(self, folder: Path, *options: object, bam: Path | None = None, threads: int = 1) -> Cost:
        with tempfile.TemporaryDirectory(dir=self.work) as out:
            files = ["--bam", bam or folder / "reads.bam", "--ref", folder / "ref.fa", "--output", f"{out}/a.vcf.gz"]
            return self._least(*DELUNE, "call", *files, "--threads", threads, *options)

    def _beside_samtools(self, folder: Path) -> dict[str, object]:
        count, call = self._least("samtools", "view", "-c", folder / "reads.bam"), self._call(folder, "--gvcf")
        return {
            "samtools view -c, core s": count.core_seconds,
            "delune call --gvcf, core s": call.core_seconds,
            "ratio": call.core_seconds / count.core_seconds,
            "peak MB": round(call.megabytes),
        }

    def headline(self) -> Rows:
        yield {"Mb": f"{self.megabases:g}"} | self._beside_samtools(self._laid())

    def simulated(self) -> Rows:
        """A random genome that nothing was tuned on and that does not repeat, at 30x and a quarter of the length."""
        import made_samples as made  # It needs the libraries for training.

        contigs = max(1, round(self.megabases / 2))
        folder = self.work / f"simulated_{self.reads}_{contigs}"

        def genome(sample: made.Made) -> None:
            for number in range(contigs):
                bases = made.random_bases(500_000, sample.rng)
                edits = made.random_edits(bases, 0.0013, sample.rng)
                sample.add(f"chr{number + 1}", bases, made.genotyped(edits, 0.6, sample.rng), 30)

        if self.reads in made.PLATFORMS:
            # Apart, since a child's peak memory starts from its parent's.
            maker = get_context("fork").Process(target=made.prepare, args=(folder, self.data, self.reads, 7, genome))
            maker.start()
            maker.join()
            pysam.view("-b", "-o", str(folder / "usual.bam"), str(folder / "reads.bam"), catch_stdout=False)
            (folder / "usual.bam").replace(folder / "reads.bam")  # at the compression level of real files
            pysam.index(str(folder / "reads.bam"))
            yield {"Mb": f"{contigs / 2:g}"} | self._beside_samtools(folder)

    def peers(self) -> Rows:
        """On a quarter of the length, and once: they are slow. Only Delune writes a gVCF."""
        folder = self._laid(self.megabases / 4)
        own, callers = self._call(folder, "--gvcf").core_seconds, installed_peers(self.reads)
        callers.pop("freebayes", None)
        if self.clair3_models and self.reads in ("ont_r10", "hifi"):
            callers["Clair3"] = self._call_with_clair3
        for name, caller in callers.items():
            with tempfile.TemporaryDirectory(dir=self.work) as out:
                before = _spent_by_children()
                caller(folder / "reads.bam", folder / "ref.fa", self.reads, "laid", Path(out) / "calls.vcf")
                theirs = _spent_by_children() - before
            yield {"caller": name, "its core s": theirs, "delune call --gvcf, core s": own, "ratio": theirs / own}

    def _call_with_clair3(self, bam: Path, ref: Path, reads: str, region: str, vcf: Path) -> None:
        platform = "hifi" if reads == "hifi" else "ont"
        options: dict[str, object] = {
            "bam_fn": bam.absolute(),
            "ref_fn": ref.absolute(),
            "model_path": self.clair3_models,
            "threads": 1,
        }
        options |= {"platform": platform, "ctg_name": region, "output": vcf.parent.absolute()}
        measure("run_clair3.sh", *(f"--{name}={value}" for name, value in options.items()))

    def scaling(self) -> Rows:
        tenth = self.megabases / 10
        small = self._call(self._laid(tenth), "--gvcf")
        for name, folder in (("length", self._laid()), ("depth", self._laid(tenth, 10))):
            large = self._call(folder, "--gvcf")
            yield {
                "ten times the": name,
                "core s before": small.core_seconds,
                "core s after": large.core_seconds,
                "ratio": large.core_seconds / small.core_seconds,
                "peak MB": round(large.megabytes),
            }

    def threads(self) -> Rows:
        one, two = (self._call(self._laid(), "--gvcf", threads=threads).wall_seconds for threads in (1, 2))
        yield {"one thread, wall s": one, "two threads, wall s": two, "ratio": one / two}

    def phasing(self) -> Rows:
        folder = self._laid()
        plain, phased, tagged = (self._call(folder, *o).core_seconds for o in ([], ["--phase"], ["--haplotag"]))
        copy = self._least("samtools", "view", "-b", "-o", os.devnull, folder / "reads.bam").core_seconds
        yield {
            "delune call, core s": plain,
            "--phase over that": phased / plain,
            "samtools view -b, core s": copy,
            "what --haplotag adds, over that": (tagged - phased) / copy,
        }

    def inputs(self) -> Rows:
        """A CRAM, 5,000 regions of 150 bases, and one listed SNP in 2,000 bases. Near targets share their windows."""
        folder = self._laid()
        bases = pysam.FastaFile(str(folder / "ref.fa")).fetch("laid")
        with tempfile.TemporaryDirectory(dir=self.work) as name:
            cram, bed, sites = (Path(name) / file for file in ("reads.cram", "panel.bed", "sites.vcf"))
            measure(
                "samtools", "view", "-C", "--write-index", "-T", folder / "ref.fa", "-o", cram, folder / "reads.bam"
            )
            bed.write_text(
                "".join(f"laid\t{at}\t{at + 150}\n" for at in range(0, len(bases) - 150, len(bases) // 5000))
            )
            listed = [(at, bases[at].upper()) for at in range(0, len(bases), 2000) if bases[at] in "ACGTacgt"]
            lines = [f"laid\t{at + 1}\t.\t{ref}\t{'AC'[ref == 'A']}\t.\t.\t.\n" for at, ref in listed]
            sites.write_text("".join(["##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", *lines]))
            yield {
                "BAM, core s": self._call(folder).core_seconds,
                "CRAM": self._call(folder, bam=cram).core_seconds,
                "--regions": self._call(folder, "--regions", bed).core_seconds,
                "--sites": self._call(folder, "--sites", sites).core_seconds,
            }

    def start_up(self) -> Rows:
        """One copy of the real reads, called over 1 kb."""
        folder = self._laid(0.001)
        (folder / "one.bed").write_text("laid\t10000\t11000\n")
        call, usage = self._call(folder, "--regions", folder / "one.bed"), self._least(*DELUNE, "--help")
        yield {"delune call on 1 kb, wall s": call.wall_seconds, "delune --help, wall s": usage.wall_seconds}


def draw_peers(rows: list[dict[str, Any]], path: Path) -> None:
    costs: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        costs[row["reads"]] |= {"Delune": row["delune call --gvcf, core s"], row["caller"]: row["its core s"]}
    bars = [
        (seconds, f"{_TITLES[reads]}: {caller}, {seconds:.{int(seconds < 10)}f} s")
        for reads, own in costs.items()
        for caller, seconds in sorted(own.items(), key=lambda item: item[1])
    ]
    leather.theme.tick_font_char_width = 7
    leather.theme.label_color = "#333"
    chart = leather.Chart()
    chart.add_bars(bars, fill_color=lambda bar: COLOURS["SNP" if "Delune" in bar.y else "LowQual"])
    chart.add_x_axis(name="Core-seconds for the same reads")
    chart.to_svg(str(path), 720, 60 + 24 * len(bars))


def _spent_by_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parts: dict[str, Callable[[Bench], Rows]] = {
        name: part for name, part in vars(Bench).items() if callable(part) and not name.startswith("_")
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="where the laid-out reads are kept between runs")
    parser.add_argument("--megabases", type=float, default=20)
    parser.add_argument("--reads", nargs="+", choices=READS, default=list(READS))
    parser.add_argument("--parts", nargs="+", choices=[*parts, *_SCRIPTS], default=[*parts, *_SCRIPTS])
    parser.add_argument("--repeats", type=int, default=3, help="the least cost of these is reported")
    parser.add_argument("--clair3-models", type=Path, help="a model folder, to time run_clair3.sh too")
    arguments = parser.parse_args()
    if shutil.which("samtools") is None:
        sys.exit("samtools is not on PATH, and it is the yardstick.")
    benches = [
        Bench(arguments.data, arguments.work, reads, arguments.megabases, arguments.repeats, arguments.clair3_models)
        for reads in arguments.reads
    ]
    for bench in benches:
        bench._call(bench._laid(0.001), "--gvcf", "--haplotag")  # So that no timed run compiles.
    for name in arguments.parts:
        if name in parts:
            rows = print_table({"reads": bench.reads} | row for bench in benches for row in parts[name](bench))
            if name == "peers" and rows:
                draw_peers(rows, arguments.work / "speed.svg")
        else:
            folders = [arguments.data] * (name == "pipeline") + [arguments.work]
            subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *folders], check=True)


if __name__ == "__main__":
    main()
