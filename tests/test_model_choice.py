"""The model is chosen for a stated reason, the nearest comes with a warning, and a misfit is an early error."""

import shutil
from dataclasses import replace

import pysam
import pytest

import samples
from calls import call
from clair3_files import isolate_cache, random_weights, write_v2
from delune.calling.model_choice import choose_model
from delune.calling.published_choice import choose_published
from delune.calling.sequencing import Sequencing
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.models.folder import bundled_folder, load_model
from delune.models.published import catalogue
from delune.reads.alignments import Alignments
from delune.reads.moves import dwell_times
from samples import make_reads, random_bases, snp, write_bam, write_fasta

REFERENCE = random_bases(1500)
CONTIGS, WINDOWS = {"chr1": REFERENCE}, [Window("chr1", 0, len(REFERENCE))]
CATALOGUE = catalogue(bundled_folder())
R10, R9 = "dna_r10.4.1_e8.2_400bps_", "dna_r9.4.1_"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    isolate_cache(monkeypatch, tmp_path / "cache")
    monkeypatch.setitem(samples.PLATFORMS, "noisy", (4000, 0.07, 12, "ONT"))
    yield
    shutil.rmtree(tmp_path)


def ont(*basecallers):
    return [
        {"PL": "ONT", "DS": f"runid=1 basecall_model={name} modbase_models={R10}x@v1_5mC@v2"} for name in basecallers
    ]


def reads_with(folder, groups, kind="ont", moves=False):
    reads = make_reads("chr1", REFERENCE, [snp(REFERENCE, 700)], kind, depth=8)
    reads = [[*read, "mv:B:c,5" + ",1,0" * len(read[9])] if moves else read for read in reads]
    bam = write_bam(folder / "reads.bam", CONTIGS, reads, [{"ID": str(n), **group} for n, group in enumerate(groups)])
    return Alignments(bam, folder / "reads.bam.bai", write_fasta(folder / "ref.fa", CONTIGS))


@pytest.mark.parametrize(
    ("groups", "kind", "name", "warned"),
    [
        (ont(f"{R10}sup@v5.0.0"), "ont", "r1041_e82_400bps_sup_v500", False),
        (ont(f"{R10}hac@v6.0.0"), "ont", "r1041_e82_400bps_hac_v600", False),
        (ont("dna_r10.4.1_e8.2_5khz_400bps_sup@v4.2.0"), "ont", "r1041_e82_400bps_sup_v420", False),
        (ont("dna_r10.4.1_e8.2_260bps_hac@v4.1.0"), "ont", "r1041_e82_260bps_hac_v410", False),
        (ont(f"{R10}hac@v3.5.2"), "ont", "r1041_e82_400bps_hac_g632", False),
        (ont(f"{R10}sup@v3.5.2"), "ont", "r1041_e82_400bps_sup_g615", False),
        (ont(f"{R10}sup@v4.3.0_dna_r10.4.1_e8.2_5khz_stereo@v1.2"), "ont", "r1041_e82_400bps_sup_v430", False),
        (ont("dna_r10.4_e8.1_sup"), "ont", "r104_e81_sup_g5015", False),
        (ont(f"{R9}e8_hac@v3.3"), "ont", "r941_prom_sup_g5014", False),
        (ont(f"{R9}450bps_hac_prom"), "ont", "r941_prom_hac_g360+g422", True),
        (ont(f"{R10}hac_prom"), "ont", "r1041_e82_400bps_hac_g632", True),
        (ont(f"{R10}sup@v5.1.0"), "ont", "r1041_e82_400bps_sup_v500", True),
        (ont(f"{R10}hac@v7.0.0"), "ont", "r1041_e82_400bps_hac_v600", True),
        (ont(f"{R10}fast@v5.0.0"), "ont", "r1041_e82_400bps_hac_v500", True),
        (ont(f"{R10}sup@v5.0.0", f"{R10}hac@v4.3.0"), "ont", "r1041_e82_400bps_hac_v430", True),
        (ont(f"{R10}sup@v5.0.0", f"{R10}sup@v5.0.0"), "ont", "r1041_e82_400bps_sup_v500", False),
        (ont("unknown"), "ont", "r1041_e82_400bps_hac_v520", True),
        ([], "noisy", "r941_prom_sup_g5014", True),
        ([{"PL": "PACBIO", "PM": "SEQUELII"}], "hifi", "hifi_sequel2", False),
        ([{"PL": "PACBIO", "PU": "m84034_240730_194815_s1"}], "hifi", "hifi_revio", False),
        ([], "hifi", "hifi_revio", True),
        ([{"PL": "illumina"}], "illumina", "ilmn", False),
    ],
)
def test_the_published_model_follows_the_header(groups, kind, name, warned, tmp_path, caplog):
    sequencing = Sequencing(reads_with(tmp_path, groups, kind), WINDOWS)
    assert choose_published(sequencing, sequencing.platform()[0], CATALOGUE)[0].name == name
    assert (f"{name} is the nearest" in caplog.text) == warned


@pytest.mark.parametrize(
    ("groups", "kind", "name", "warned"),
    [
        (ont(f"{R10}sup@v9.9.9"), "ont", "ont_r10", False),
        (ont(f"{R10}sup@v5.0.0", f"{R10}hac@v4.3.0"), "ont", "ont_r10", False),
        ([], "ont", "ont_r10", False),
        (ont(f"{R10}fast@v5.0.0"), "ont", "ont_r10", True),
        (ont("dna_r11_400bps_sup@v1.0.0"), "ont", "ont_r10", True),
        (ont(f"{R9}e8_sup@v3.3"), "ont", "ont_r9", False),
        (ont(f"{R10}sup@v5.0.0", f"{R9}e8_sup@v3.3"), "ont", "ont_r9", True),
        ([], "noisy", "ont_r9", False),
        (ont(f"{R10}hac@v4.0.0"), "noisy", "ont_r9", True),
    ],
)
def test_the_bundled_ont_model_follows_the_basecaller_and_the_noise(groups, kind, name, warned, tmp_path, caplog):
    model = load_model(bundled_folder() / "ont_r10")
    (tmp_path / "bundled").mkdir()
    for own, rate in (("ont_r10", 0.015), ("ont_r9", 0.08)):
        replace(model, name=own, max_gap_rate=rate).copy_for_calling(tmp_path / "bundled" / own)
    chosen, reason = choose_model(reads_with(tmp_path, groups, kind), WINDOWS, tmp_path / "bundled", None, None)
    assert chosen.name == name and "indels in 100 bases" in reason
    assert (f"The nearest bundled model is {name}" in caplog.text) == warned


def choose(alignments, name, platform=None):
    return choose_model(alignments, WINDOWS, bundled_folder(), str(name), platform).model


def test_a_named_model_wins_with_a_warning(tmp_path, caplog):
    assert choose(reads_with(tmp_path, ont("rna004_130bps_sup@v5.0.0")), "hifi").name == "hifi"
    assert "the model hifi is for hifi reads, and these are ont" in caplog.text


@pytest.mark.parametrize(
    ("groups", "name", "message"),
    [
        (ont("rna004_130bps_sup@v5.0.0"), "published", "RNA reads"),
        (ont("unknown"), "hifi_revio", "the reads are ont, but hifi_revio is for hifi"),
        (ont("unknown"), "r1041_e82_400bps_sup_v520_with_mv", "needs move tables"),
        (ont("unknown"), "/opt/models/r941_prom_sup_g5014", "Did you mean the name r941_prom_sup_g5014"),
    ],
)
def test_a_misfit_is_refused_before_any_download(groups, name, message, tmp_path):
    with pytest.raises(DeluneError, match=message):
        choose(reads_with(tmp_path, groups), name)
    assert not (tmp_path / "cache").exists()


def test_a_folder_takes_the_platform_of_its_name_or_else_of_the_reads(tmp_path):
    alignments, folder = reads_with(tmp_path, ont("unknown")), write_v2(tmp_path / "mine", random_weights())
    assert choose(alignments, folder).full_alignment.rows == 89
    folder = folder.rename(tmp_path / "hifi_revio")
    with pytest.raises(DeluneError, match="or give --platform hifi"):
        choose(alignments, folder)
    assert choose(alignments, folder, "hifi").full_alignment.rows == 55


def test_a_folder_goes_before_a_name_only_if_it_holds_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alignments = reads_with(tmp_path, [], "hifi")
    (tmp_path / "hifi").mkdir()
    assert choose(alignments, "hifi").longest_indel == 200
    (tmp_path / "hifi").rmdir()
    write_v2(tmp_path / "hifi", random_weights())
    assert choose(alignments, "hifi").longest_indel == 50


def test_a_move_table_model_needs_its_tags_and_finds_them_in_cram_too(tmp_path):
    folder = write_v2(tmp_path / "mine", random_weights(dwell=True))
    with pytest.raises(DeluneError, match=r"mine needs move tables, but (\d+) of \1 reads"):
        choose(reads_with(tmp_path, []), folder)
    bam, ref = reads_with(tmp_path, [], moves=True).path, tmp_path / "ref.fa"
    cram = tmp_path / "reads.cram"
    pysam.view("-C", "-T", str(ref), "-o", str(cram), str(bam), catch_stdout=False)
    pysam.index(str(cram))
    records = [call(reads, ref, "--model", folder, "--var_pct_full", 1) for reads in (bam, cram)]
    assert records[0] == records[1] and "STAGE=full_alignment" in {record[7] for record in records[0]}


@pytest.mark.parametrize(
    ("flag", "cigar", "tag", "expected"),
    [
        (0, "3M", "mv:B:c,5,1,0,0,1,1,0", [3, 1, 2]),
        (16, "3M", "mv:B:c,5,0,1,0,0,1,1,0", [2, 1, 3]),
        (0, "1H3M", "mv:B:c,5,1,1,0,0,1,1,0", [3, 1, 2]),
        (16, "1H3M", "mv:B:c,5,1,1,0,0,1,1,0", [1, 3, 1]),
        (0, "3M", "mv:B:c,5,1,1,1" + ",0" * 200, [1, 1, 127]),
        (0, "3M", "mv:B:c,5,1,1", [0, 0, 0]),
        (0, "3M", "mv:Z:101", [0, 0, 0]),
        (0, "3M", "NM:i:0", [0, 0, 0]),
    ],
)
def test_dwell_times(flag, cigar, tag, expected):
    header = pysam.AlignmentHeader.from_references(["chr1"], [9])
    read = pysam.AlignedSegment.fromstring(f"r\t{flag}\tchr1\t1\t60\t{cigar}\t*\t0\t0\tACG\t*\t{tag}", header)
    assert list(dwell_times(read)) == expected
