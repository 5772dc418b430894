include { flags ; strataTable } from './shell'

// Scores one VCF with the built-in engine.
process COMPARE {
    tag "${meta.name}"
    label 'benchmark'

    input:
    tuple val(meta), path(vcf, stageAs: 'vcf/*'), val(samples)
    tuple path(truth, stageAs: 'truth/*'), path(confident, stageAs: 'confident/*'), path(regions, stageAs: 'regions/*'), path(repeats, stageAs: 'low_complexity/*'), val(strata), path(beds, stageAs: 'stratum*/*', arity: '0..*')
    tuple path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    path store, stageAs: '.cache'
    val code

    output:
    tuple val(meta), path("${meta.folder}/*.{csv,annotated.vcf.gz*}"), emit: scores
    tuple val(meta), path('summary.txt'), emit: summary

    script:
    """
    ${strataTable(strata, beds)}
    DELUNE_CACHE=.cache delune_benchmark.py --vcf ${vcf} --truth ${truth} --confident ${confident} --ref ${fasta} --outdir ${meta.folder} --no_report \\
        ${regions ? "--regions ${regions}" : ''} ${repeats ? "--low_complexity ${repeats}" : ''} \\
        ${strata ? '--stratification strata.tsv' : ''} ${flags(samples)} 2>&1 | tee summary.txt
    """
}
