import pytest

from autoresearch.logbook import signature


def pattern(message, case="test"):
    return signature.pattern_id(signature.signature("failure", signature.gist(message), case))


@pytest.mark.parametrize(
    "alike",
    [
        [
            "/tmp/a1/b.txt",
            r"C:\Temp\x\b.txt",
            "src/a/b",
            "./out",
            "data/x.bin",
            "b.py:12:3",
            "[hidden home folder]/x",
        ],
        ["'/tmp/my files/a'", "'/var/b'", "'a.csv'"],
        ["30s", "1m30s", "0.5 seconds", "250 ms", "-3", "1,024", "1e-9", "12345678901"],
        ["2026-03-02T10:00:00.5Z", "2025-12-31 23:59:59+01:00", "2026-01-01", "9:05"],
        ["Mon, 02 Mar 2026 10:00:00 GMT", "Fri, 25 Dec 2026 20:45:01 GMT"],
        ["0x7f3a", "123e4567-e89b-12d3-a456-426614174000", "9fceb02d0ae", "a1B2c3D4e5"],
        ["10.0.0.1:80", "localhost:5432", "[::1]:8080", "db.example.com:5432", "https://example.com/a?b=1"],
        ["[1, 2, 3]", "[4]"],
    ],
    ids=lambda alike: alike[0],
)
def test_what_varies_is_ignored(alike):
    assert len({pattern(f"cannot use {each} here", f"test_{n}x") for n, each in enumerate(alike)}) == 1


def test_distinct_failures_stay_apart():
    traceback = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'
    messages = [
        *("KeyError: 'name'", "KeyError: 'price'", "IndexError: 'name'"),
        *("no module os.path", "no module json.decoder", "wants text/html", "wants application/json"),
        *("/a/b: Permission denied", "/a/b: Is a directory", "assert 1 == 2", "assert 1 < 2"),
        *(traceback + "OSError: full", traceback + "ValueError: empty"),
    ]
    assert len(set(map(pattern, messages))) == len(messages)
    assert pattern("assert 1 == 2", "test_a") != pattern("assert 1 == 2", "test_b")
    assert pattern("assert 1 == 2", "test_a[x]") == pattern("assert 3 == 4", "test_a[y]")
