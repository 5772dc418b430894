"""A VCF record's alleles as unpadded edits."""

from functools import lru_cache

Edit = tuple[int, int, bytes]  # The start and end within REF, and the bases that replace them.
Genotype = tuple[Edit | None, Edit | None]

_MAX_MISMATCHES = 3  # An allele that needs more beside its one gap stays whole.


@lru_cache(maxsize=1 << 16)
def genotypes_of(ref: bytes, first: bytes, second: bytes, split: bool) -> tuple[Genotype, ...]:
    """The variants of a record whose haplotypes carry `first` and `second`: one, or with `split` one for each edit."""
    if not split:
        return () if first == second == ref else ((trim(ref, first), trim(ref, second)),)
    ones, twos = primitives(ref, first), primitives(ref, second)
    return tuple((edit if edit in ones else None, edit if edit in twos else None) for edit in sorted({*ones, *twos}))


def trim(ref: bytes, alt: bytes) -> Edit | None:
    """Drop the bases that the alleles share, from the right first, so that an indel lies as far left as it can."""
    if ref == alt:
        return None
    start, end, alt_end = 0, len(ref), len(alt)
    while min(end, alt_end) and ref[end - 1] == alt[alt_end - 1]:
        end, alt_end = end - 1, alt_end - 1
    while start < min(end, alt_end) and ref[start] == alt[start]:
        start += 1
    return start, end, alt[start:alt_end]


def primitives(ref: bytes, alt: bytes) -> list[Edit]:
    """An allele as SNPs and at most one insertion or deletion, placed to leave the fewest SNPs."""
    edit = trim(ref, alt)
    if edit is None:
        return []
    start, end, new = edit
    old = ref[start:end]
    if len(old) == len(new):
        return _snps(old, new, start)
    shared = min(len(old), len(new))
    before, after = _snps(old, new, start), _snps(old[len(old) - shared :], new[len(new) - shared :], end - shared)

    def with_gap(at: int) -> list[Edit]:
        gap = (start + at, end - shared + at, new[at : len(new) - shared + at])
        return [*(snp for snp in before if snp[0] < gap[0]), gap, *(snp for snp in after if snp[0] >= gap[1])]

    best = min(map(with_gap, range(shared + 1)), key=len)
    return best if len(best) <= 1 + _MAX_MISMATCHES else [edit]


def _snps(old: bytes, new: bytes, start: int) -> list[Edit]:
    return [(start + at, start + at + 1, new[at : at + 1]) for at, (a, b) in enumerate(zip(old, new)) if a != b]
