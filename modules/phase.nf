// Phases one chunk's sure heterozygous SNPs and haplotags its reads.
process PHASE {
    tag "${meta.name} ${meta.chunk}"
    label 'phase'

    input:
    tuple val(meta), path(plan), path(snps)
    val code

    output:
    tuple val(meta), path('phasing.pickle'), emit: phasing

    script:
    """
    delune_phase.py --plan ${plan} --snps ${snps} --output phasing.pickle
    """
}
