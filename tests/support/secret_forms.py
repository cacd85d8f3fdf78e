"""Reads secret_forms.txt: the forms in which a secret must go, and text that must stay."""

from pathlib import Path


def forms(which):
    lines = Path(__file__).with_suffix(".txt").read_text().split("\n")
    spelled = str.maketrans("⏎⇥␛", "\n\t\x1b")
    return [line[5:].translate(spelled) for line in lines if line.startswith(which)]
