// Scores one VCF with hap.py and vcfeval. Its public image keeps it in /opt/hap.py, which is not on PATH.
process HAPPY {
    tag "${meta.name}"
    label 'happy'

    input:
    tuple val(meta), path(ready, stageAs: 'ready/*')

    output:
    tuple val(meta), path("${meta.folder}/*.happy.*"), emit: scores
    tuple val(meta), path('summary.txt'), emit: summary

    script:
    """
    mkdir -p ${meta.folder}
    PATH=\$PATH:/opt/hap.py/bin hap.py ready/truth.vcf.gz ready/calls.vcf.gz --reference ready/ref.fa \\
        --false-positives ready/confident.bed --stratification ready/strata.tsv --engine vcfeval \\
        --threads ${task.cpus} --scratch-prefix . --report-prefix ${meta.folder}/${meta.name}.happy > summary.txt
    """
}
