include { linkSources } from './shell'

// Makes one chunk's examples. The first stage hands the second the reads that it planted or simulated, in `made`.
process TRAIN_EXAMPLES {
    tag "${stage} ${chunk.simpleName}"
    label 'examples'

    input:
    tuple val(stage), path(chunk), val(folders), path(files, stageAs: 'input?/*'), path(made, stageAs: 'made'), path(first_stage, stageAs: 'first_stage')
    path plan
    path store, stageAs: 'cache'
    val code

    output:
    path "${chunk.simpleName}", emit: examples
    tuple val("${chunk.name}"), path('made'), emit: made, optional: true

    script:
    """
    ${linkSources(folders, files)}
    DELUNE_CACHE=cache delune_train_examples.py --plan ${plan} --chunk ${chunk} --stage ${stage} --made made \\
        --first-stage first_stage --output ${chunk.simpleName}
    """
}
