// Joins the chunks' records, which come in order, into one indexed VCF.
process MERGE {
    tag "${meta.id}"
    label 'merge'

    input:
    tuple val(meta), path(records, stageAs: 'records/??????.pickle'), path(plan), path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    val code

    output:
    tuple val(meta), path("${meta.id}/${meta.id}.vcf.gz"), path("${meta.id}/${meta.id}.vcf.gz.{tbi,csi}"), emit: vcf
    tuple val(meta), path("${meta.id}/${meta.id}.run.json"), emit: counts
    tuple val(meta), path('summary.txt'), emit: summary

    script:
    """
    delune_merge.py --plan ${plan} --ref ${fasta} --output ${meta.id}/${meta.id}.vcf.gz ${records} > summary.txt
    """
}
