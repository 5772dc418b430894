"""Samplesheets as people save them."""

import gzip

import pytest

from delune.calling.samplesheet import read_samplesheet, safe_name
from delune.errors import DeluneError

CLEAN = "sample,bam,sex,ploidy\n007,a b.bam,XY,\nNA,s3://bucket/b.bam,,1\n"
ROWS = [{"sample": "007", "bam": "a b.bam", "sex": "XY"}, {"sample": "NA", "bam": "s3://bucket/b.bam", "ploidy": "1"}]


def read(folder, content, **settings):
    (folder / "sheet.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_samplesheet(folder / "sheet.csv", **settings)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
        CLEAN.replace("sample,bam,sex", "#Sample,BAM,Sex"),
        'Run 7: "sample, bam,,\n,,,\n' + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + "# old,old.bam,,\nsample,bam,sex,ploidy\n",
        gzip.compress(CLEAN.encode()),
        '"","bam","sample","ploidy","sex"\n"1","a b.bam","007",NA,"male"\n"2","s3://bucket/b.bam","NA",1.0,NA\n',
        'sample,bam,notes,ploidy,sex\n007,a b.bam,"two, long\nlines",,xy\nNA,s3://bucket/b.bam,,haploid\n',
    ],
)
def test_each_way_of_saving_gives_the_clean_rows(tmp_path, content):
    assert read(tmp_path, content) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line has the headings sample and bam"),
        ("name,reads\na,a.bam\n", "no line has the headings sample and bam"),
        (CLEAN.encode("utf-16"), "Save the samplesheet as CSV UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read as text"),
        (gzip.compress(b"\n" * 20_000_001), "has over 20,000,000 characters"),
        ("sample,bam\n\n", "has no samples"),
        ("title\n" + CLEAN + "c,\n", "line 5 has no bam"),
        (CLEAN + "007,c.bam\n", "line 4: the sample 007 is on line 2 too"),
        (CLEAN + "a b,c.bam\nA/b,d.bam\n", r"A/b and a b \(line 4\) would share the folder A_b"),
        (CLEAN + "c,c.bam,1\n", "line 4: sex cannot be '1'. Give XX or XY"),
        (CLEAN + "c,c.bam,,4\n", "ploidy cannot be '4'"),
        ("sample,bam\nDoe, Jane,a.bam\n", "line 2 has a cell under no heading"),
        ('sample,bam\na,"a.bam\nb,b.bam\n', "has a hidden character"),
        (CLEAN.replace("ploidy", "ploidity"), "Did you mean ploidy?"),
        (CLEAN.replace("ploidy", "Sex"), "has the column sex twice"),
        (CLEAN.replace("ploidy", "ref"), "the column ref is for training only"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(DeluneError, match=rf"sheet\.csv: .*{message}"):
        read(tmp_path, content)


def test_what_is_left_out_is_said(tmp_path, caplog):
    assert read(tmp_path, "sample,bam,gender\na,a.bam,m\n#b,b.bam,f\n") == [{"sample": "a", "bam": "a.bam"}]
    assert "and not gender" in caplog.text and "line 3 starts with #" in caplog.text


def test_training_has_its_own_columns(tmp_path):
    (row,) = read(tmp_path, "sample,bam,ref,truth,confident,platform\na,b,r,t,c,HiFi\n", training=True)
    assert row == {"sample": "a", "bam": "b", "ref": "r", "truth": "t", "confident": "c", "platform": "hifi"}


def test_a_name_cannot_leave_its_folder_or_pass_for_an_option():
    assert [safe_name(name) for name in ("../x", "-é 1", "HG002.v1+")] == ["_._x", "___1", "HG002.v1+"]
