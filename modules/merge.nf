// Joins the chunks' records, which come in order, into one indexed VCF and the files beside it.
process MERGE {
    tag "${meta.name}"
    label 'merge'

    input:
    tuple val(meta), path(records, stageAs: 'records/??????.pickle'), path(plan, stageAs: '.plan'), path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    val code

    output:
    tuple val(meta), path("${prefix}.*"), emit: results
    tuple val(meta), path("${prefix}.vcf.gz"), emit: vcf
    tuple val(meta), path("${prefix}.pileup.vcf.gz"), emit: first_stage, optional: true
    tuple val(meta), path("${prefix}.haplotags.pickle"), emit: tags, optional: true
    tuple val(meta), path("${prefix}.run.json"), emit: counts
    tuple val(meta), path('summary.txt'), emit: summary

    script:
    prefix = "${meta.folder}/${meta.name}"
    """
    delune_merge.py --plan ${plan} --ref ${fasta} --output ${prefix}.vcf.gz ${records} > summary.txt
    """
}
