from rankshift_assets.engine.versioned import source_digest


def test_the_source_digest_follows_every_source_file_but_those_left_out(tmp_path):
    def digest_after(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return source_digest(without=["report"], package=tmp_path)

    first = digest_after("analysis/scores.py", "LIMIT = 1")
    assert digest_after("report/words.py", "a sentence") == first
    assert digest_after("analysis/scores.pyc", "compiled") == first
    second = digest_after("analysis/scores.py", "LIMIT = 2")
    third = digest_after("analysis/query.sql", "SELECT 1")
    assert len({first, second, third}) == 3
