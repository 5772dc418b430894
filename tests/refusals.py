"""Running `delune call` on input that it must refuse."""

import pytest

from calls import call


def refusal(bam, fasta, *options):
    """The one line of the message. No output may be left."""
    with pytest.raises(SystemExit) as stop:
        call(bam, fasta, *options)
    assert isinstance(stop.value.code, str) and "\n" not in stop.value.code
    assert not list(bam.parent.glob("out/*"))
    return stop.value.code
