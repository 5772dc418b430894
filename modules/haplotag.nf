// Copies the reads, with the haplotype and phase set of each.
process HAPLOTAG {
    tag "${meta.name}"
    label 'haplotag'

    input:
    tuple val(meta), path(tags), path(plan, stageAs: '.plan'), path(bam, stageAs: 'bam/*'), path(index, stageAs: 'bam/*'), path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    val code

    output:
    tuple val(meta), path("${prefix}.*")

    script:
    prefix = "${meta.folder}/${meta.name}.haplotagged"
    """
    mkdir -p ${meta.folder}
    delune_haplotag.py --plan ${plan} --bam ${bam} --index ${index} --ref ${fasta} --tags ${tags} \\
        --threads ${task.cpus} --output ${prefix}.${bam.extension == 'cram' ? 'cram' : 'bam'}
    """
}
