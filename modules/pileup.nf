// Calls one chunk from pileup counts. With --pileup_only its records are final; otherwise the next stages get the rest.
process PILEUP {
    tag "${meta.name} ${meta.chunk}"
    label 'pileup'
    ext wants_gpu: { meta?.large_networks }

    input:
    tuple val(meta), path(plan), path(chunk), path(bam, stageAs: 'bam/*'), path(index, stageAs: 'bam/*'), path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    val code

    output:
    tuple val(meta), path('snps.pickle'), emit: snps, optional: true
    tuple val(meta), path('evidence.pickle'), emit: evidence, optional: true
    tuple val(meta), path('records.pickle'), emit: records, optional: true

    script:
    """
    ${task.ext.gpu ? 'DELUNE_DEVICE=cuda ' : ''}delune_pileup.py --plan ${plan} --chunk ${chunk} --bam ${bam} --index ${index} --ref ${fasta} --outdir .
    """
}
