"""Records that fit together: those that overlap become one, so that no base has more than two alleles."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from operator import attrgetter

from delune.variants.records import Place, edits_of, place_of, record_at
from delune.variants.sites import Site, genotype_index, genotypes
from delune.variants.spelling import Edit, apply_edits

_Pair = tuple[int, int]


def fitted(records: Iterable[Site], reference: str) -> list[Site]:
    """Sorted records, none of which shares a base with another."""
    done: list[Site] = []
    for record in sorted(records, key=attrgetter("start")):
        latest: Site | None = record
        while latest and done and latest.start < done[-1].end:
            latest = _as_one(done.pop(), latest, reference)
        if latest:
            done.append(latest)
    return done


def _as_one(first: Site, second: Site, reference: str) -> Site | None:
    """A LowQual call gives way to a better one, since it would pass on that one's QUAL."""
    if len(better := [site for site in (first, second) if "LowQual" not in site.filters]) == 1:
        return better[0]
    both = joined(first, second, reference)
    return record_at(both, edits_of(both), Place(2 * both.start, 2 * both.end + 1), reference)


def joined(first: Site, second: Site, reference: str) -> Site:
    """Two sites, judged apart, as one site over both spans.

    Their alleles go on the haplotypes where they fit. One that fits on neither gives way to the longer site's, since a
    read with a deletion has no base for a SNP beneath it.
    """
    first, second = sorted((first, second), key=lambda site: (site.start - site.end, site.probabilities[0]))
    start, end = min(first.start, second.start), max(first.end, second.end)
    alleles: dict[str, int] = {}
    index, lost, reads = {}, {}, defaultdict(list)
    for (one, own), (other, added) in product(enumerate(edits_of(first)), enumerate(edits_of(second))):
        fitting = [edit for edit in added if not _clashes(edit, own)]
        sequence = apply_edits(reference, start, end, sorted(own + fitting))
        index[one, other] = alleles.setdefault(sequence, len(alleles))
        lost[one, other] = len(set(added) - set(fitting) - set(own))
        counts = [site.support[allele] for site, allele in ((first, one), (second, other)) if allele]
        reads[index[one, other]].append(min(counts or [first.support[0], second.support[0]]))

    probabilities, phase = [0.0] * len(genotypes(len(alleles))), None
    phased = first.phase or second.phase
    most = max(first.probabilities) * max(second.probabilities)
    for (ones, chance), (others, other_chance) in product(_ordered(first), _ordered(second)):
        turned = (ones, others[::-1]) if first.phase else (ones[::-1], others)
        ways = [list(zip(ones, others)), list(zip(*turned))]
        left, right = (index[pair] for pair in min(ways, key=lambda way: lost[way[0]] + lost[way[1]]))
        probabilities[genotype_index(left, right)] += chance * other_chance
        if phased and chance * other_chance == most:
            phase = (phased[0], left, right)

    depth = max(first.depth, second.depth)
    support = _at_most(depth, [max(reads[allele]) for allele in range(len(alleles))], probabilities)
    qualities = [site.quality for site in (first, second) if site.quality is not None]
    return first._replace(
        start=start,
        alleles=list(alleles),
        probabilities=probabilities,
        depth=depth,
        support=support,
        quality=max(qualities, default=None),
        filters=tuple(dict.fromkeys(first.filters + second.filters)),
        phase=phase,
        haploid=first.haploid and second.haploid,
    )


def _clashes(edit: Edit, others: list[Edit]) -> bool:
    return any(place_of(edit).overlaps(place_of(other)) for other in others)


def _ordered(site: Site) -> list[tuple[_Pair, float]]:
    """Each genotype with its probability. The called one has its alleles in the order of any phase."""
    pairs = list(genotypes(len(site.alleles)))
    if site.phase:
        pairs[genotype_index(*site.phase[1:])] = site.phase[1:]
    return list(zip(pairs, site.probabilities))


def _at_most(depth: int, reads: list[int], probabilities: list[float]) -> list[int]:
    """Both sites may have counted a read. The called alleles take theirs first, and then the reference."""
    called = genotypes(len(reads))[probabilities.index(max(probabilities))]
    support = [0] * len(reads)
    for allele in dict.fromkeys([*called[::-1], *range(len(reads))]):
        support[allele] = min(reads[allele], depth - sum(support))
    return support
