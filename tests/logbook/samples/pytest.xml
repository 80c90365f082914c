<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="2" failures="4" skipped="1" tests="8" time="0.155" timestamp="2026-12-25T20:43:39.149271+00:00" hostname="host"><testcase classname="" name="test_broken" time="0.000"><error message="collection failure">ImportError while importing test module '/src/py/test_broken.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_broken.py:1: in &lt;module&gt;
    import missing_module
E   ModuleNotFoundError: No module named 'missing_module'</error></testcase><testcase classname="test_shop" name="test_passes" time="0.000" /><testcase classname="test_shop" name="test_skipped" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/src/py/test_shop.py:4: unconditional skip</skipped></testcase><testcase classname="test_shop" name="test_reads[a]" time="0.002"><failure message="FileNotFoundError: [Errno 2] No such file or directory: '/src/t/test_reads_a_0/a.txt'">tmp_path = PosixPath('/src/t/test_reads_a_0'), name = 'a'

    @pytest.mark.parametrize("name", ["a", "b"])
&gt;   def test_reads(tmp_path, name): (tmp_path / f"{name}.txt").read_text()
                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

test_shop.py:7: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
/usr/lib/python3.11/pathlib.py:1058: in read_text
    with self.open(mode='r', encoding=encoding, errors=errors) as f:
         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

self = PosixPath('/src/t/test_reads_a_0/a.txt'), mode = 'r'
buffering = -1, encoding = 'locale', errors = None, newline = None

    def open(self, mode='r', buffering=-1, encoding=None,
             errors=None, newline=None):
        """
        Open the file pointed by this path and return a file object, as
        the built-in open() function does.
        """
        if "b" not in mode:
            encoding = io.text_encoding(encoding)
&gt;       return io.open(self, mode, buffering, encoding, errors, newline)
               ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E       FileNotFoundError: [Errno 2] No such file or directory: '/src/t/test_reads_a_0/a.txt'

/usr/lib/python3.11/pathlib.py:1044: FileNotFoundError</failure></testcase><testcase classname="test_shop" name="test_reads[b]" time="0.001"><failure message="FileNotFoundError: [Errno 2] No such file or directory: '/src/t/test_reads_b_0/b.txt'">tmp_path = PosixPath('/src/t/test_reads_b_0'), name = 'b'

    @pytest.mark.parametrize("name", ["a", "b"])
&gt;   def test_reads(tmp_path, name): (tmp_path / f"{name}.txt").read_text()
                                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

test_shop.py:7: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
/usr/lib/python3.11/pathlib.py:1058: in read_text
    with self.open(mode='r', encoding=encoding, errors=errors) as f:
         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

self = PosixPath('/src/t/test_reads_b_0/b.txt'), mode = 'r'
buffering = -1, encoding = 'locale', errors = None, newline = None

    def open(self, mode='r', buffering=-1, encoding=None,
             errors=None, newline=None):
        """
        Open the file pointed by this path and return a file object, as
        the built-in open() function does.
        """
        if "b" not in mode:
            encoding = io.text_encoding(encoding)
&gt;       return io.open(self, mode, buffering, encoding, errors, newline)
               ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E       FileNotFoundError: [Errno 2] No such file or directory: '/src/t/test_reads_b_0/b.txt'

/usr/lib/python3.11/pathlib.py:1044: FileNotFoundError</failure></testcase><testcase classname="test_shop" name="test_total" time="0.001"><failure message="assert 3 == 4&#10; +  where 3 = sum([1, 2])">&gt;   def test_total(): assert sum([1, 2]) == 4
                      ^^^^^^^^^^^^^^^^^^^^^^^
E   assert 3 == 4
E    +  where 3 = sum([1, 2])

test_shop.py:8: AssertionError</failure></testcase><testcase classname="test_shop" name="test_discount" time="0.001"><failure message="assert 7 == 9&#10; +  where 7 = sum([5, 2])">&gt;   def test_discount(): assert sum([5, 2]) == 9
                         ^^^^^^^^^^^^^^^^^^^^^^^
E   assert 7 == 9
E    +  where 7 = sum([5, 2])

test_shop.py:9: AssertionError</failure></testcase><testcase classname="test_shop" name="test_orders" time="0.000"><error message="failed on setup with &quot;ConnectionError: no answer from 10.0.0.7:5432 after 30s&quot;">@pytest.fixture
&gt;   def database(): raise ConnectionError("no answer from 10.0.0.7:5432 after 30s")
                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   ConnectionError: no answer from 10.0.0.7:5432 after 30s

test_shop.py:11: ConnectionError</error></testcase></testsuite></testsuites>