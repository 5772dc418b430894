"""The FILTER reasons, as the VCF's header defines them."""

FILTERS = {
    "PASS": "All filters passed",
    "LowQual": "QUAL is below {min_qual:g}",
    "RefCall": "Many reads show the allele, but the genotype is reference",
    "Mixed": "The reads at a haploid site are split between alleles",
    "NoReads": "No usable read covers the listed site",
    "OtherAllele": "The sample has an allele at the listed site that is not listed",
    "TooLong": "The listed allele is too long to genotype",
    "LowMQ": "Most reads, dropped ones included, have low mapping quality",
    "ExtraHaplotype": "Linked alleles need more haplotypes than the ploidy",
    "Breakpoint": "The reads with the allele are clipped together",
    "StrandBias": "Both strands are well covered, and only one shows the allele",
    "HighDepth": "Depth is several times that of the surroundings",
}
