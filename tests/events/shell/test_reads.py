"""Which lines of which files a command shows to the agent."""

import pytest
from ctxstats.events.shell.analysis import analyse
from ctxstats.events.shell.command_model import FileRead


@pytest.mark.parametrize(
    ("command", "first", "last"),
    [
        ("cat f", 1, None),
        ("cat -n -- f 2>/dev/null", 1, None),
        ("cat < f", 1, None),
        ("less +G f", 1, None),
        ("cat f | tee copy", 1, None),
        ("bat -l py -r 5:9 f", 5, 9),
        ("head f", 1, 10),
        ("head -5 f", 1, 5),
        ("head f -5", 1, 5),
        ("head -n 7 f", 1, 7),
        ("head --lines=7 < f", 1, 7),
        ("tail -n +30 f", 30, None),
        ("tail -n +30 f | head -n5", 30, 34),
        ("head -50 f | tail -10", 41, 50),
        ("cat f 2>&1 | head -50", 1, 50),
        ("nl -ba f | sed -n 10,40p", 10, 40),
        ("nl -b a f | sed -n '10,40p' | sed -n '5,99p'", 14, 40),
        ("sed -n '10,$p' f", 10, None),
        ("sed -ne 10,+5p f", 10, 15),
        ('sed -n "7p;8q" f', 7, 7),
        ("sed 20q f", 1, 20),
        ("awk 'NR>=3 && NR<=8' f", 3, 8),
        ("(cat f) | head -3", 1, 3),
        ("cat f && echo done > log", 1, None),
        ("rtk read f", 1, None),
    ],
)
def test_known_lines(command, first, last):
    assert analyse(command, "/p").reads == (FileRead("/p/f", first, last),)


@pytest.mark.parametrize(
    "command",
    [
        "tail -n 20 f",
        "tail -f f",
        "head -c 100 f",
        "head -n -5 f",
        'head -n "$count" f',
        "cat f | grep x",
        "cat f | grep x | head -5",
        "sed -n '/start/,/end/p' f",
        "sed s/a/b/ f",
        "jq --arg a b -r '.x[]' f",
        "awk -F, '{print $1}' f",
        "cut -d , -f 1 f",
        "python tool.py < f",
    ],
)
def test_unknown_lines(command):
    assert analyse(command, "/p").reads == (FileRead("/p/f", partial=True),)


@pytest.mark.parametrize(
    "command",
    [
        "cat f > out",
        "cat f &> out",
        "ls && cat f | head -5 >> out",
        "{ cat f; } > out",
        "cat f | wc -l",
        "x=$(cat f)",
        "sed -i s/a/b/ f",
        "ls | head -5",
        "head -0 f",
        "grep x f",
        'cat $f *.py {a,b} f? "$HOME/f" `which x` /dev/stdin',
        "echo 'cat f'",
        "python <<EOF\ncat f\nEOF",
    ],
)
def test_no_read(command):
    assert analyse(command, "/p").reads == ()


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("sed -n '1,5p;20,30p' a", [("/a", 1, 5), ("/a", 20, 30)]),
        ("head -3 a b", [("/a", 1, 3), ("/b", 1, 3)]),
        ("cat a b | head -3", [("/a", 1, None, True), ("/b", 1, None, True)]),
        ("cat a; cat ./a", [("/a",)]),
    ],
)
def test_several_reads(command, reads):
    assert analyse(command, "/").reads == tuple(FileRead(*read) for read in reads)
