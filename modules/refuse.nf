include { quote } from './shell'

// A sample whose files cannot be staged fails here, as any other bad sample does, so that the rest go on.
process REFUSE {
    tag "${sample}"
    label 'report'

    input:
    tuple val(sample), val(fault)

    script:
    """
    echo error: ${quote(fault)} >&2
    exit 1
    """
}
