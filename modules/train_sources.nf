// Every training task finds a sample's files at the same relative paths, which the plan records.

// A list of the folders that the files belong in, and a list of the files.
def sourceFiles(samples) {
    def entries = samples.collectMany { sample ->
        def files = [
            bam: [sample.bam] + sample.index,
            ref: [sample.ref] + sample.ref_indexes,
            truth: [sample.truth],
            confident: [sample.confident],
            regions: [sample.regions],
        ]
        files.collectMany { kind, paths -> paths.findAll { path -> path != [] }.collect { path -> ["source${sample.number}/${kind}".toString(), path] } }
    }
    return [entries.collect { entry -> entry[0] }, entries.collect { entry -> entry[1] }]
}

// The lines of a samplesheet that names the files there.
def sourceSheet(samples) {
    def kinds = ['bam', 'ref', 'truth', 'confident', 'regions']
    def rows = samples.collect { sample ->
        def paths = kinds.collect { kind -> sample[kind] == [] ? '' : "source${sample.number}/${kind}/${sample[kind].name}" }
        [sample.sample ?: 'sample', sample.platform ?: ''] + paths
    }
    return ([['sample', 'platform'] + kinds] + rows).collect { row -> row.collect { cell -> '"' + cell.replace('"', '""') + '"' }.join(',') }
}
