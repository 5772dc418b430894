"""SNP errors in a haploid genome at 30x ONT R10: one 0.5% from its reference, and one with methylation errors."""

import argparse
import re
from functools import partial
from pathlib import Path

import numpy as np
from made_samples import Made, call, genotyped, prepare, random_bases, random_edits, reverse_complement, score

from delune.genome.sequence import BASE_INDEX, BASE_LETTER, decode, encode
from delune.reads.batch import QUALITY_OFFSET
from delune.training.mapping import MadeRead
from delune.variants.spelling import Edit

DEPTH = 30
# Dam and Dcm sites. The second base is methylated, on each strand.
_METHYLATED = re.compile("(?<=[ACGT]{3})(?:GATC|CC[AT]GG)(?=[ACGT]{3})")
_ERROR_RATES, _SHARES_OF_SITES = (0.02, 0.2, 0.5, 0.8, 0.95), (0.85, 0.08, 0.04, 0.02, 0.01)


def distant(size: int, made: Made) -> None:
    bases = random_bases(size, made.rng)
    made.add_circular("chromosome", bases, genotyped(random_edits(bases, 0.0054, made.rng), 0, made.rng), DEPTH)


def methylated(size: int, made: Made) -> None:
    """Ten true SNPs, of which two destroy a motif and one makes one."""
    rng, bases = made.rng, random_bases(size, made.rng)
    places = rng.integers(size - 5000, size=10).tolist()
    snps = [Edit(at, at + 1, "ACGT"[BASE_INDEX[ord(bases[at])] ^ 2]) for at in places[3:]]
    for near, (old, new) in zip(places, (("GATC", "G"), ("CCAGG", "T"), ("GGTC", "A"))):
        at = bases.index(old, near) + 1
        snps.append(Edit(at, at + 1, new))
    made.add_circular("chromosome", bases, genotyped(sorted(snps), 0, rng), DEPTH)
    rates: dict[str, float] = {}
    made.molecules = [[_misread(read, rates, rng)] for (read,) in made.molecules]


def _misread(read: MadeRead, rates: dict[str, float], rng: np.random.Generator) -> MadeRead:
    """A methylated base is read as its transition, at a rate set by the bases around it. A third of these errors keep
    the quality that the right base would have had."""
    own = reverse_complement(read.bases) if read.reverse else read.bases
    bases, qualities = encode(read.bases), encode(read.qualities)
    for motif in _METHYLATED.finditer(own):
        context = own[motif.start() - 3 : motif.end() + 3]
        if context not in rates:
            rates[context] = rng.choice(_ERROR_RATES, p=_SHARES_OF_SITES)
        if rng.random() < rates[context]:
            at = len(own) - 2 - motif.start() if read.reverse else motif.start() + 1
            bases[at] = BASE_LETTER[BASE_INDEX[bases[at]] ^ 2]
            if rng.random() < 2 / 3:
                qualities[at] = QUALITY_OFFSET + rng.integers(3, 16)
    return read._replace(bases=decode(bases), qualities=decode(qualities))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="keeps the simulated reads for the next run, and lists each error")
    parser.add_argument("--size", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=2, help="the thresholds were chosen on seed 1")
    arguments = parser.parse_args()
    print("| sample | true SNPs | missed | filtered | false | false, passing |\n" + "|---" * 6 + "|")
    for build in (distant, methylated):
        folder = arguments.work / f"{build.__name__}_{arguments.size}_{arguments.seed}"
        prepare(folder, arguments.data, "ont_r10", arguments.seed, partial(build, arguments.size))
        calls = call(
            folder / "reads.bam", folder / "ref.fa", folder / "calls.vcf.gz", "--model", "ont_r10", "--ploidy", "1"
        )
        (row,) = score(calls, folder / "truth.vcf", folder / "ref.fa", snps_only=True).values()
        cells = (row["known"], row["missed"], row["lost"], row["false"], row["left"])
        print(f"| {build.__name__} | {' | '.join(f'{cell:,}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
