// Calls one chunk's doubtful sites again, from the evidence that PILEUP kept and the haplotags.
process FULL_ALIGNMENT {
    tag "${meta.name} ${meta.chunk}"
    label 'full_alignment'
    ext wants_gpu: { meta?.large_networks }

    input:
    tuple val(meta), path(plan), path(evidence), path(phasing)
    val code

    output:
    tuple val(meta), path('records.pickle'), emit: records

    script:
    """
    ${task.ext.gpu ? 'DELUNE_DEVICE=cuda ' : ''}delune_full_alignment.py --plan ${plan} --evidence ${evidence} --phasing ${phasing} --output records.pickle
    """
}
