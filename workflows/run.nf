// What concerns a run as a whole.

// Nextflow's own hash misses imported modules and the files in a folder, so every task is also given this digest.
def codeDigest() {
    def sources = ['bin', 'models', 'containers'].collectMany { name -> filesUnder(projectDir.resolve(name)) }
    return (sources + [projectDir.resolve('constraints.txt')]).collect { source -> source.bytes.md5() }.join().md5()
}

def filesUnder(folder) {
    def paths = folder.listFiles().findAll { path -> path.name != '__pycache__' }.sort()
    return paths.collectMany { path -> path.isDirectory() ? filesUnder(path) : [path] }
}

// Nextflow reports a failed task at length. The run's last line is the message that says what to do.
def repeatCause(run) {
    def cause = run.errorReport?.readLines()?.collect { line -> line.trim() }?.find { line -> line.startsWith('error: ') }
    if (cause) {
        log.error(cause - 'error: ')
    }
}

// With no --registry, Docker and Podman build the images that this run needs and lacks.
def provideImages(given) {
    def engine = workflow.containerEngine
    if (given.registry || workflow.preview || !(engine || workflow.workDir.scheme != 'file')) {
        return null
    }
    if (workflow.workDir.scheme != 'file') {
        error('Tasks in the cloud pull their images. Publish them with `containers/build --push REGISTRY`, and give --registry REGISTRY.')
    }
    if (!(engine in ['docker', 'podman'])) {
        error("${engine} needs ready images. Write them with `containers/build --sif FOLDER`, and give --registry the folder's absolute path.")
    }
    def stages = given.workflow == 'call' ? ['plan', 'pileup', 'phase', 'full_alignment', 'merge'] : []
    def command = ['bash', "${projectDir}/containers/build", '--engine', engine, 'report'] + stages + (given.truth ? ['benchmark'] : [])
    def build = new ProcessBuilder(command.collect { word -> word.toString() }).redirectErrorStream(true).start()
    build.inputStream.eachLine { line -> log.info(line) }
    if (build.waitFor() != 0) {
        error('The images could not be built, for the reason above. Mend that, or give --registry.')
    }
}

def recordVersions(given, code, samples, run) {
    def record = [
        delune: [version: run.manifest.version, commit: run.commitId, code_digest: code],
        nextflow: run.nextflow.version.toString(),
        profile: run.profile,
        container_engine: run.containerEngine,
        parameters: given.findAll { _name, value -> value != null },
        samples: samples.sort(false) { sample -> sample.sample },
    ]
    def folder = file(given.outdir, glob: false).resolve('pipeline_info')
    folder.mkdirs()
    folder.resolve('versions.json').text = groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(record)) + '\n'
}
