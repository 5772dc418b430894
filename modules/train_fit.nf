// Fits one stage's network. The checkpoints lie in the plan's work folder, so a retry or -resume carries on from them.
process TRAIN_FIT {
    tag "${stage}"
    label 'gpu'

    input:
    val stage
    path examples, stageAs: 'examples/*'
    path plan
    path checkpoints
    val code

    output:
    path "${stage}", emit: fitted

    script:
    """
    DELUNE_CACHE=cache KERAS_HOME=keras delune_train_fit.py --plan ${plan} --stage ${stage} --examples examples \\
        --checkpoints ${checkpoints} --threads ${task.cpus} --output ${stage}
    """
}
