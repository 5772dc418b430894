// Inputs that many tests share, as Nextflow code.
class Given {
    static String data(root, name) {
        return "file('${root}/tests/data/${name}')"
    }

    static String reference(root) {
        return "[${data(root, 'ref.fa.gz')}, [${data(root, 'ref.fa.gz.fai')}, ${data(root, 'ref.fa.gz.gzi')}]]"
    }

    static String reads(root) {
        return "${data(root, 'reads.bam')}, [${data(root, 'reads.bam.bai')}]"
    }

    // This machine's kernels, to save compiling them in every test.
    static String cache() {
        def folder = new File(System.getenv('DELUNE_CACHE') ?: System.getenv('HOME') + '/.cache/delune')
        folder.mkdirs()
        return "file('${folder}')"
    }

    static String plan(root, options = '--split_inputs', reads = reads(root)) {
        return """
            input[0] = [[:], ${reads}, [], [], [], '${options}']
            input[1] = [[], []]
            input[2] = ${reference(root)}
            input[3] = file('${root}/models')
            input[4] = ${cache()}
            input[5] = 'code'
        """
    }

    static String calls(root) {
        def meta = "[sample: 'simulated', id: 'simulated', role: 'calls', folder: 'simulated', name: 'simulated', inputs: [['Truth', \"it's.vcf\"]]]"
        return "${meta}, ${data(root, 'truth.vcf')}"
    }

    static String truth(root) {
        return "[${data(root, 'truth.vcf')}, ${data(root, 'confident.bed')}, [], [], ['whole'], [${data(root, 'confident.bed')}]]"
    }

    static String comparison(root) {
        return """
            input[0] = [${calls(root)}, [sample: 'simulated']]
            input[1] = ${truth(root)}
            input[2] = ${reference(root)}
            input[3] = ${cache()}
            input[4] = 'code'
        """
    }
}
