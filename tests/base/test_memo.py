from snapshot.base.memo import ParsedTexts, remembered


def test_a_text_is_changed_once_until_many_others_have_come():
    seen = []
    change = remembered(lambda text: seen.append(text) or text.upper())
    assert [change("a"), change("a")] == ["A", "A"]
    assert seen == ["a"]
    for number in range(1000):
        change(f"{number:1000}")
    assert change("a") == "A"
    assert seen.count("a") == 2


def test_a_huge_text_is_not_kept():
    seen, huge = [], "x" * 1_000_000
    change = remembered(lambda text: seen.append(text) or "")
    assert [change(huge), change(huge)] == ["", ""]
    assert len(seen) == 2


def test_each_reader_of_a_text_gets_a_value_of_its_own():
    parsed = ParsedTexts()
    parsed.value("text", lambda: {"list": [1]})["list"].append(2)
    parsed.value("text", dict)["list"].append(3)
    assert parsed.value("text", dict) == {"list": [1]}
