include { flags ; fileFlags ; modelFolder ; quote } from './shell'

// All the stages and the report, for several small samples that have the same model and files besides their reads.
// A sample that fails leaves no record and no outputs. `options` are as for PLAN.
process CALL_SMALL {
    tag "${requests[0].sample ?: bams[0].baseName}${requests.size() > 1 ? " and ${requests.size() - 1} more" : ''}"
    label 'call'

    input:
    tuple val(requests), val(options), path(bams, stageAs: 'bam*/*', arity: '1..*'), path(indexes, stageAs: 'index*/*', arity: '1..*'), path(model, stageAs: 'model_files/*'), val(names), path(paths, stageAs: 'file*/*', arity: '0..*')
    tuple path(fasta, stageAs: 'ref/*'), path(fasta_indexes, stageAs: 'ref/*')
    path bundled, stageAs: 'bundled'
    path store, stageAs: 'cache'
    val code

    output:
    tuple val(requests), path('records.json'), emit: records
    path 'called/*/*', emit: results, optional: true
    path 'messages.txt', emit: messages

    script:
    def samples = [options, bams.toList(), indexes.toList()]
        .transpose()
        .collect { own, bam, index -> quote("${flags([bam: bam, index: index])} ${own} ${fileFlags(names, paths)}") }
    """
    ${model ? modelFolder(requests[0].model) : ''}
    DELUNE_CACHE=cache delune_call_small.py --ref ${fasta} --bundled bundled --outdir . -- ${samples.join(' ')}
    """
}
