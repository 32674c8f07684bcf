from fityard.cli import display


def test_words_stay_text_and_a_long_list_is_cut():
    words = [{"word": "\x1b[2Joak"}, {"word": "elm\n::error::[red]"}]
    topics = [{"topic": 7, "share": 0.25, "words": words, "typical_rows": [{"row": 3}]}] * 60
    _, *lines, last = display.topic_table(topics).split("\n")
    assert lines == [r"    7   25.0%  \x1b[2Joak elm\n::error::[red] (3)"] * display.SHOWN_TOPICS
    assert "smaller topics" in last
