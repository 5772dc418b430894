"""`--sites`: genotypes at listed alleles, and lists as people save them."""

import gzip

import pytest

from calls import call, check_fields, sample_fields
from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.variants.listed import read_sites
from mixtures import write_contigs
from samples import PLATFORMS, Variant, deletion, insertion, make_reads, random_bases, snp, write_fasta

REFERENCE = random_bases(3000) + "GC" + "TA" * 6 + "GC" + random_bases(3000, 1)
BOTH = (0, 1)


def genotyped(folder, files, listed, *options):
    """`listed` are pairs of a contig and a variant."""
    lines = [f"{contig}\t{v.position}\tv{n}\t{v.ref}\t{v.alt}\t.\t.\t.\n" for n, (contig, v) in enumerate(listed)]
    (folder / "sites.vcf").write_text("".join(reversed(lines)))
    records = sorted(call(*files, "--sites", folder / "sites.vcf", *options), key=lambda record: int(record[2][1:]))
    assert [(r[0], int(r[1]), *r[3:5]) for r in records] == [(contig, *variant[:3]) for contig, variant in listed]
    for record in records:
        if "." not in sample_fields(record)["GT"] and record[4] != ".":
            check_fields(record)
    return records


def calls_of(records):
    return [(sample_fields(record)["GT"], record[6]) for record in records]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_kind_14_every_listed_site_has_a_record(tmp_path, platform):
    present = [
        snp(REFERENCE, 300),
        snp(REFERENCE, 600, BOTH),
        deletion(REFERENCE, 900, 4),
        insertion(REFERENCE, 1200, "GAT", BOTH),
    ]
    absent = [snp(REFERENCE, 1), snp(REFERENCE, 1500), deletion(REFERENCE, 1800, 2), insertion(REFERENCE, 2100, "CC")]
    contigs = {"unread": REFERENCE[:50], "chr1": REFERENCE + "N" * 30_000 + REFERENCE}
    unread = [snp(contigs["chr1"], 5500), deletion(REFERENCE, 5900, 3), snp(contigs["chr1"], 40_000)]
    reads = make_reads("chr1", REFERENCE[:5000], [*present, snp(REFERENCE, 2500)], platform)
    listed = [*(("chr1", variant) for variant in present + absent + unread), ("unread", snp(REFERENCE, 7))]
    records = genotyped(tmp_path, write_contigs(tmp_path, contigs, reads, platform), listed)
    assert calls_of(records) == [
        *((genotype, "PASS") for genotype in ["0/1", "1/1", "0/1", "1/1", *["0/0"] * 4]),
        *[("./.", "NoReads")] * 4,
    ]
    for fields in map(sample_fields, records[5:8]):
        assert 27 <= int(fields["AD"].split(",")[0]) <= int(fields["DP"]) <= 32 and int(fields["GQ"]) >= 20


def test_kind_14_alleles_match_by_sequence_and_others_are_not_called_reference(tmp_path):
    gone, pair = deletion(REFERENCE, 2000, 6), [snp(REFERENCE, 1000), snp(REFERENCE, 1001)]
    carried = [Variant(3002, "C", "CTA"), gone, *pair, snp(REFERENCE, 500, BOTH), snp(REFERENCE, 4000)]
    files = write_contigs(tmp_path, {"chr1": REFERENCE}, make_reads("chr1", REFERENCE, carried, "hifi"), "hifi")
    last = carried[-1]
    cases = [
        (Variant(3014, "A", "ATA"), "0/1", "PASS"),  # not left-aligned
        (Variant(1000, pair[0].ref + pair[1].ref, pair[0].alt + pair[1].alt), "0/1", "PASS"),
        (pair[1], "0/1", "PASS"),
        (last._replace(alt=f"{snp(REFERENCE, 4000, step=1).alt},{last.alt}"), "0/2", "PASS"),
        (snp(REFERENCE, gone.position), "0/0", "PASS"),  # on the deletion's anchor
        (snp(REFERENCE, 4500)._replace(alt="."), "0/0", "PASS"),
        (snp(REFERENCE, gone.position + 3), "./0", "OtherAllele"),
        (snp(REFERENCE, 500, step=1), "./.", "OtherAllele"),
        (deletion(REFERENCE, 5000, 300), "./.", "TooLong"),
    ]
    assert calls_of(genotyped(tmp_path, files, [("chr1", case[0]) for case in cases])) == [case[1:] for case in cases]


def test_listed_sites_follow_the_ploidy_the_phase_and_the_regions(tmp_path):
    carried = [snp(REFERENCE, 1000), snp(REFERENCE, 1500), snp(REFERENCE, 2000, (1,)), snp(REFERENCE, 2500, BOTH)]
    files = write_contigs(tmp_path, {"chr1": REFERENCE}, make_reads("chr1", REFERENCE, carried, "hifi"), "hifi")
    listed = [("chr1", variant) for variant in (*carried[1:], snp(REFERENCE, 2800))]
    first, second, *_ = map(sample_fields, genotyped(tmp_path, files, listed, "--phase"))
    assert {first["GT"], second["GT"]} == {"0|1", "1|0"} and first["PS"] == second["PS"] == "1500"
    haploid = calls_of(genotyped(tmp_path, files, listed, "--ploidy", 1))
    assert "Mixed" in haploid[0][1] and haploid[2:] == [("1", "PASS"), ("0", "PASS")]
    (tmp_path / "a.bed").write_text("chr1\t1999\t2500\n")
    records = call(*files, "--sites", tmp_path / "sites.vcf", "--regions", tmp_path / "a.bed")
    assert [record[1] for record in records] == ["2000", "2500"]


ROWS = "chr1\t2\trs1\tC\tT,G\nchr1\t5\trs2\tAC\tA\n"
HEADED = f"#CHROM\tPOS\tID\tREF\tALT\n{ROWS}"


@pytest.fixture
def read(tmp_path):
    reference = Reference(write_fasta(tmp_path / "ref.fa", {"chr1": "ACGTACGT"}))

    def listed(saved):
        (tmp_path / "sites").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return [
            (site.start, *site.alleles) for site in read_sites(tmp_path / "sites", reference, None).within("chr1", 0, 8)
        ]

    return listed


@pytest.mark.parametrize(
    "saved",
    [
        ROWS,
        gzip.compress(HEADED.encode()),
        HEADED.replace("\n", "\r\n").encode("utf-8-sig"),
        HEADED.replace("\n", "\t.\t.\tA=1;B=2\r"),
        f"##fileformat=VCFv4.2\n{HEADED.replace('T,G', 'T,G,<NON_REF>')}chr1\t7\t.\tG\t<DEL>\n",
        HEADED.replace("\t", ";"),
        HEADED.replace("\t", " ; "),
        HEADED.replace("T,G", '"T,G"').replace("\t", ","),
        HEADED.replace("\t", "  ").replace("\n", " \n\n"),
        HEADED.lower().replace("#", ""),
        f"My panel, 2026\n\ntrack name=panel\n{HEADED}\t\t\n",
        "chr1 2 C T,G\nchr1 5 AC A\n",
        "Gene;Alt;Ref;Chromosome;Position\nG1;T,G;C;chr1;2\nG2;A;AC;chr1;5\n;;;;\n",
    ],
)
def test_a_site_list_as_people_save_it_gives_the_same_sites(read, saved):
    assert read(saved) == [(1, "C", "T", "G"), (4, "AC", "A")]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("chr1\t1\t.\tC\tT\n", "line 1: REF is C at chr1:1, but ref.fa has A"),
        ("chr1\t9\t.\tC\tT\n", "has nothing"),
        ("1\t2\t.\tC\tT\n", r"contig 1 is not in ref.fa \(it has chr1\)"),
        (f"chr1\t1,000\t.\tC\tT\n{ROWS}", "line 1 .* is not a site"),
        (f"chr1\t2\t.\t-\tT\n{ROWS}", "line 1 .* is not a site"),
        (f"{ROWS}chr1\t2\t.\tC\t-\n", "line 3 .* is not a site"),
        ("chr1,2,rs1,C,T,G\n", "line 1 .* is not a site"),
        ("chr1\t1\t2\n", "line 1 .* is not a site"),
        ("##fileformat=VCFv4.2\n", "has no sites"),
    ],
)
def test_a_site_list_that_cannot_be_trusted_is_refused(read, saved, message):
    with pytest.raises(DeluneError, match=message):
        read(saved)
