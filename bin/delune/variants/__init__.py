"""Sites, alleles, genotypes and their VCF records."""
