// Checks a samplesheet, and gives its rows as JSON.
process SAMPLESHEET {
    tag "${sheet.fileName.name}"
    label 'report'

    input:
    path sheet, stageAs: 'input/*'
    val training
    val code

    output:
    tuple path('rows.json'), path('messages.txt')

    script:
    """
    delune_samplesheet.py --input ${sheet} ${training ? '--training' : ''} --outdir .
    """
}
