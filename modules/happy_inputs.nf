include { flags ; strataTable } from './shell'

// Checks a benchmark's inputs, and writes them as hap.py needs them.
process HAPPY_INPUTS {
    tag "${meta.name}"
    label 'benchmark'

    input:
    tuple val(meta), path(vcf, stageAs: 'vcf/*'), val(samples)
    tuple path(truth, stageAs: 'truth/*'), path(confident, stageAs: 'confident/*'), path(regions, stageAs: 'regions/*'), path(repeats, stageAs: 'low_complexity/*'), val(strata), path(beds, stageAs: 'stratum*/*', arity: '0..*')
    tuple path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    path store, stageAs: 'cache'
    val code

    output:
    tuple val(meta), path('ready/*')

    script:
    """
    ${strataTable(strata, beds)}
    DELUNE_CACHE=cache delune_happy_inputs.py --vcf ${vcf} --truth ${truth} --confident ${confident} --ref ${fasta} --outdir ready \\
        ${regions ? "--regions ${regions}" : ''} ${strata ? '--stratification strata.tsv' : ''} ${flags(samples)}
    """
}
