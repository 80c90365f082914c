from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from autoresearch.config import secrets
from autoresearch.util.redaction import Redactor


@given(st.lists(st.sampled_from([b"abab", b"ababc", b"a", b"b", b"c", b"-"]), max_size=12), st.data())
def test_a_secret_is_hidden_however_the_stream_is_cut(pieces, data):
    stream, known = b"".join(pieces), {"X": "abab", "Y": "ababc"}
    cuts = sorted(data.draw(st.sets(st.integers(0, len(stream)))) | {0, len(stream)})
    redactor = Redactor(known)
    fed = b"".join(redactor.feed(stream[start:end]) for start, end in pairwise(cuts)) + redactor.feed(b"")
    assert fed == Redactor(known).hide(stream)


def test_a_password_that_is_an_ordinary_word_is_hidden_only_in_its_url(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", url := "postgres://me:postgres@db.invalid/app")
    hidden = Redactor(secrets.from_environment(())).hide_text(url)
    assert hidden == "postgres://[hidden DATABASE_URL]db.invalid/app"
