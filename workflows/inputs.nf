// From parameters to the files that tasks are given. What is in the files is checked by the first task.

// An optional file that was not given is [], which stages nothing.
def inputFile(given, name) {
    if (given[name] == null) {
        return []
    }
    def path = file(given[name], glob: false)
    if (!path.exists() || path.isDirectory()) {
        error("${given[name]}: no such file. Check the path given to --${name}.")
    }
    if (path.toUriString().contains('$')) {
        error("${path.toUriString()}: Nextflow cannot stage a path that contains \$. Rename or move it.")
    }
    return path
}

def requiredFile(given, name) {
    return inputFile(given, name) ?: error("--${name} is required. See --help, or try -profile test.")
}

def beside(path, names) {
    return names.collect { name -> path.resolveSibling(name.toString()) }.findAll { other -> other.exists() }
}

def referenceOf(given) {
    def fasta = requiredFile(given, 'ref')
    return [fasta, beside(fasta, ["${fasta.name}.fai", "${fasta.name}.gzi"])]
}

def sampleOf(given) {
    def bam = requiredFile(given, 'bam')
    def indexes = beside(bam, ['csi', 'bai', 'crai'].collectMany { end -> ["${bam.name}.${end}", "${bam.baseName}.${end}"] })
    def model = modelFiles(given.model)
    def meta = [sample: given.sample, platform: given.platform, model: model ? null : given.model]
    return [meta, bam, indexes.take(1), inputFile(given, 'regions'), model]
}

// A folder is staged file by file, so that -resume sees a model that was trained again in place.
def modelFiles(name) {
    if (name == null || name in projectDir.resolve('models').list()) {
        return []
    }
    def folder = file(name, glob: false)
    return folder.isDirectory() ? folder.listFiles().findAll { path -> path.isFile() }.sort() : []
}

def callOptions(given) {
    return given.subMap(['min_mq', 'min_af', 'min_qual', 'pileup_only', 'chunk_size', 'split_inputs'])
}

// A sample's name as it appears in paths. The VCF keeps the real one.
def safeName(sample) {
    return sample.replaceAll(/^[.-]|[^\w.+-]/, '_').take(100)
}
