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
