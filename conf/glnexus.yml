# Joins Delune's gVCFs:  glnexus_cli --config conf/glnexus.yml *.g.vcf.gz > cohort.bcf
# Untested: it follows GLnexus's documented settings, but GLnexus has not been run on it.
description: Join Delune gVCFs
unifier_config:
  # An allele needs quality 10 in one sample, or 5 in several.
  min_AQ1: 10
  min_AQ2: 5
  min_GQ: 5
  # An allele that every sample filters makes no site.
  drop_filtered: true
  monoallelic_sites_for_lost_alleles: true
  max_alleles_per_site: 32
genotyper_config:
  # Delune's PL already includes a prior, which revision would apply again.
  revise_genotypes: false
  required_dp: 1
  allow_partial_data: true
  more_PL: true
  trim_uncalled_alleles: true
  liftover_fields:
    - orig_names: [MIN_DP, DP]
      name: DP
      description: '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Molecules at the site, or the fewest in its block">'
      type: int
      number: basic
      count: 1
      combi_method: min
      ignore_non_variants: true
    - orig_names: [AD]
      name: AD
      description: '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Molecules that support each allele">'
      type: int
      number: alleles
      count: 0
      combi_method: min
      default_type: zero
    - orig_names: [GQ]
      name: GQ
      description: '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Phred-scaled probability that the genotype is wrong">'
      type: int
      number: basic
      count: 1
      combi_method: min
      ignore_non_variants: true
    - orig_names: [PL]
      name: PL
      description: '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled genotype probabilities">'
      type: int
      number: genotype
      count: 0
      combi_method: missing
      ignore_non_variants: true
