import codecs

import pytest

from autoresearch.errors import InputError
from autoresearch.util.text import decode, decode_file, sniff

TEXT = "goal = 'café 表 🙂'\r\n"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
@pytest.mark.parametrize("text", [TEXT, ""])
def test_utf_8_and_marked_utf_16_are_read(mark, encoding, text):
    data = mark + text.encode(encoding)
    assert decode_file(data, "a.toml") == decode(data) == text
    assert sniff(data) == (mark, encoding)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("café au lait".encode("cp1252"), "0xE9"),
        ("表示".encode("shift_jis"), "0x95"),
        ("cafe".encode("utf-16")[:-1], "UTF-16"),
        *(("cafe".encode(each), "zero bytes") for each in ("utf-16-le", "utf-16-be", "utf-32", "utf-32-be")),
    ],
)
def test_any_other_file_is_an_error_that_names_the_cause(data, cause):
    with pytest.raises(InputError, match=f"a.toml .*{cause}.* Save it as UTF-8"):
        decode_file(data, "a.toml")


def test_a_programs_output_is_never_an_error_and_shows_its_invalid_bytes():
    assert decode(b"caf\xe9\nscore: 1\0") == "caf\ufffd\nscore: 1\0"
