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

// The folder in which `delune call` keeps kernels and models. Tasks are lent it, so containers compile and download
// nothing twice. -resume sees only the folder's own time, so its subfolders are made first.
def cacheFolder() {
    def base = System.getenv('XDG_CACHE_HOME') ?: "${System.getenv('HOME')}/.cache"
    def folder = file(System.getenv('DELUNE_CACHE') ?: "${base}/delune", glob: false)
    def usable = workflow.workDir.scheme == 'file' && ['kernels', 'published', 'imported'].every { name -> folder.resolve(name).mkdirs() }
    return usable && !folder.toString().contains('$') ? folder : []
}

// Nextflow reports a failed task at length, or an ignored one without its message. A run's last lines say what failed
// and what to do. conf/resources.config notes each failed task's folder.
def repeatCauses() {
    def prefix = 'delune.failed.'
    def causes = System.getProperties().stringPropertyNames().findAll { key -> key.startsWith(prefix) }.sort().collect { key ->
        def folder = System.getProperty(key)
        def errors = ['.command.err', '.command.out'].collect { name -> file("${folder}/${name}", glob: false) }
        def cause = errors.findAll { path -> folder && path.exists() }.collectMany { path -> path.readLines() }.find { line -> line.startsWith('error: ') }
        "${(key - prefix).replaceFirst(/^(\w+:)+/, '')} failed: ${cause ? cause - 'error: ' : "see ${folder ?: '.nextflow.log'}"}"
    }
    if (causes) {
        log.error(causes.join('\n'))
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
    def gpu = 'gpu' in workflow.profile.tokenize(',')
    def stages = [
        call: ['plan', 'pileup', 'phase', 'full_alignment', 'merge', 'call'] + (given.truth ? ['benchmark'] : []) + (gpu ? ['call_cuda'] : []),
        train: ['train'] + (gpu ? ['train_cuda'] : []),
        benchmark: ['benchmark'],
    ]
    def command = ['bash', "${projectDir}/containers/build", '--engine', engine, 'report'] + stages[given.workflow]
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
