"""Run Clair3 and `delune clair3` with the same weights: their agreement on the real sets, and their cost on 5 Mb.

    python benchmarks/against_clair3.py agreement --data DATA --model FOLDER --platform ont --work DIR
    python benchmarks/against_clair3.py speed --data DATA --model FOLDER --platform ont --work DIR

`run_clair3.sh` must be on PATH. FOLDER is a Clair3 v2 model, a `clair3` model that `delune train` wrote, or the folder
of golden vectors. Whatever is already in DIR from Clair3 is used again.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from clair3_differences import Tracer, differing, read_calls
from speed import Cost, lay_end_to_end, measure, print_table

from delune.calling.plan import Request, prepare

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from clair3_files import golden_weights, write_v2

# The first of each is the one that is timed.
SETS = {
    "ont": ["hg002_ont_r10_chr20_5M", "hg001_ont_r10_chr17_43M", "hg002_ont_r10_chr17_43M"],
    "hifi": ["hg002_hifi_revio_chr20_9M", "hg003_hifi_sequel2_chr20_9M", "hg002_hifi_revio_chr5_14M"],
    "ilmn": ["hg001_illumina_chr22_16M"],
}


def in_clair3_format(source: Path, folder: Path, platform: str) -> Path:
    if (source / "pileup.pt").exists():
        return source
    if not folder.exists():
        write_v2(folder, golden_weights(source) if (source / "weights.tsv").exists() else trained(source, platform))
    return folder


def trained(source: Path, platform: str) -> dict[str, dict[str, np.ndarray]]:
    from delune.training.clair3_networks import build_clair3_full_alignment, build_clair3_pileup, get_clair3_weights

    networks = {
        "pileup": build_clair3_pileup(),
        "full_alignment": build_clair3_full_alignment(89 if platform == "ont" else 55),
    }
    for stage, network in networks.items():
        network.set_weights(list(np.load(source / f"{stage}.weights.npz").values()))
    return {stage: get_clair3_weights(network) for stage, network in networks.items()}


def run_all(arguments: argparse.Namespace, bam: Path, ref: Path, folder: Path, *more: str) -> dict[str, Cost]:
    flags = ["-b", bam, "-f", ref, "-m", arguments.model, "-p", arguments.platform, "-t", 1, "--include_all_ctgs"]
    kept = folder / "clair3.json"
    if not kept.exists():
        kept.write_text(json.dumps(measure("run_clair3.sh", *flags, *more, "-o", folder / "clair3")))
    command = [sys.executable, "-m", "delune", "clair3", *flags]
    return {
        "clair3": Cost(*json.loads(kept.read_text())),
        "delune": measure(*command, "-o", folder / "delune"),
        "fast": measure(*command, "-o", folder / "fast", "--delune_fast"),
    }


def compare(folder: Path, first: str, second: str, ref: Path, file: str = "merge_output") -> tuple[int, list]:
    theirs, ours = (read_calls(folder / name / f"{file}.vcf.gz") for name in (first, second))
    return differing(theirs, ours, ref)


def agreement(arguments: argparse.Namespace, names: list[str]) -> Iterator[dict[str, Any]]:
    for name in names:
        bam, ref, folder = (
            arguments.data / name / "reads.bam",
            arguments.data / name / "ref.fa.gz",
            arguments.work / name,
        )
        folder.mkdir(exist_ok=True)
        run_all(arguments, bam, ref, folder, "--chunk_size=1000000000")  # Each empty chunk costs Clair3 seconds.
        calls, different = compare(folder, "clair3", "delune", ref)
        platform = arguments.platform.replace("ilmn", "illumina")
        tracer = Tracer(
            prepare(Request(bam, ref, model=str(arguments.model), platform=platform), folder), folder / "clair3"
        )
        causes = [tracer.cause(call) for call in different]
        (folder / "differences.txt").write_text("".join(f"{each}\n" for each in zip(causes, different)))
        first_calls, first_different = compare(folder, "clair3", "delune", ref, "pileup")
        yield {
            "set": name,
            "passing calls": calls,
            "same, %": 100 - 100 * len(different) / max(calls, 1),
            "the others": ", ".join(f"{count} {cause}" for cause, count in Counter(causes).most_common()),
            "first stage, differing": f"{len(first_different)} of {first_calls}",
            "changed by --fast": len(compare(folder, "delune", "fast", ref)[1]),
        }


def speed(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    name = SETS[arguments.platform][0]
    next(agreement(arguments, [name]))  # This imports the model and compiles the kernels, which is done only once.
    folder = arguments.work / "laid"
    if not folder.exists():
        folder.mkdir()
        lay_end_to_end(arguments.data / name, int(arguments.megabases * 1e6), folder)
    costs = run_all(arguments, folder / "reads.bam", folder / "ref.fa", folder)
    for (program, cost), baseline in zip(costs.items(), ("clair3", "clair3", "delune")):
        calls, different = compare(folder, baseline, program, folder / "ref.fa")
        yield {
            "program": program,
            **cost._asdict(),
            "times as fast": costs["clair3"].core_seconds / cost.core_seconds,
            "passing calls that differ": f"{len(different)} of {calls} from {baseline}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("agreement", "speed"))
    for name in ("data", "model", "work"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--platform", choices=SETS, required=True)
    parser.add_argument("--megabases", type=float, default=5)
    arguments = parser.parse_args()
    if not shutil.which("run_clair3.sh"):
        sys.exit("run_clair3.sh is not on PATH.")
    pysam.set_verbosity(0)
    arguments.work.mkdir(parents=True, exist_ok=True)
    arguments.model = in_clair3_format(arguments.model, arguments.work / "model", arguments.platform).absolute()
    print_table(speed(arguments) if arguments.part == "speed" else agreement(arguments, SETS[arguments.platform]))


if __name__ == "__main__":
    main()
