from pathlib import Path

import numpy as np
import pytest

WORDS = "codebookNumeric / 2;2;1;0.0;0.0 / 0.0;0.0 / 9.0;9.0"


@pytest.mark.parametrize(
    ("learnt", "applied", "cause"),
    [
        ("nr11", "nr1r", "it has 2 numeric columns, but the input has 1"),
        ("nr11", "nr12", "the input has 1 + 1"),
        ("nt11", "n11r", "it scales column 4"),
        ("n11r", "nt11", "it scales column 2"),
        ("nr11", "n011", "column 2 is text"),
        ("n011", "nr11", "the input has no text"),
    ],
)
def test_a_codebook_must_fit(command, learnt, applied, cause):
    command(f"-attributes {learnt} -standardizeInput -B cb", x="a;0;1;2 / b;1;5;7")
    assert cause in command.refusal(f"-attributes {applied} -b cb")


def test_closing_columns_may_come_and_go(command):
    bags = command("-normalizeInput -B cb", x="a;1;2 / b;5;7")
    assert command("-attributes n11c -noLabels -b cb", x="a;1;2;u / b;5;7;v") == bags


def test_version_0_1_takes_the_assignment_from_the_flags(command):
    command.write("cb", WORDS.replace(";1;0.0;0.0", ""))
    assert command("-b cb -a 2 -B cb") == ["2.0;2.0"] * 3
    assert command.read("cb")[1] == "2;2;2;0.0;0.0"


def test_sections_come_in_any_order_and_line_ends(command):
    command.write("cb", f"log / {WORDS}")
    bags = command("-b cb")
    Path("cb").write_bytes(f"\ufeff{WORDS} /  / a remark / log".replace(" / ", "\r\n").encode())
    assert command("-b cb") == bags


def test_a_stored_divisor_of_zero_or_nan_changes_nothing(command):
    command.write("cb", WORDS)
    bags = command("-b cb")
    command.write("cb", f"standardizeOutput / 5.0;NaN / 0.0;NaN / {WORDS}")
    assert command("-b cb") == bags


@pytest.mark.parametrize("variance", ["1.4E-45", "NaN"])
def test_old_mixtures_give_finite_bags(command, variance):
    mixture = (
        f"codebookNumericGMM / 2;2;2 / 0.0;1.0 / 8.0;8.0 / 0.5 / 0.5 / {variance};1.0 / 9.0;9.0"
    )
    command.write("cb", mixture)
    bags = np.array([row.split(";") for row in command("-b cb")], float)
    np.testing.assert_allclose(bags.sum(axis=1), 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;0;1", "holds no words"),
        ("codebookSVQ / 1", "line 1: split vector"),
        (WORDS.replace("9.0;9.0", "NaN;9.0"), "not all finite"),
        (WORDS.replace("9.0;9.0", "9.0"), "line 4: expected 2 numbers"),
        (WORDS.replace("2;2;1", "999999;2;1"), "the file ends"),
        (WORDS.replace("2;2;1", "2;2;3"), "-a 3 exceeds"),
        (f"idf / 1.0 / {WORDS}", "1 entries for 2 words"),
        (f"standardizeInput / 0.0;1.0;1.0 / 0.0;1.0;0.0 / {WORDS}", "scaling for column 3"),
        (WORDS.replace("ic", "icNGram") + " / 1;0;0 / num;1 / 2", "words that do not exist"),
    ],
)
def test_a_damaged_codebook_is_refused(command, text, cause):
    command.write("cb", text)
    assert cause in command.refusal("-b cb")
