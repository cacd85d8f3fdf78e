"""PowerShell is read in its own syntax, and what is not understood gives no fact."""

import pytest
from ctxstats.events.shell.analysis import analyse
from ctxstats.events.shell.command_model import Effects, FileRead
from ctxstats.signals.records import Call
from hypothesis import given
from hypothesis import strategies as st


def effects(command, cwd="/p"):
    return analyse(command, cwd, powershell=True)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        (r'& "C:\My Tools\python.exe" -m pytest tests\a.py 2>&1 | select -Last 9', "pytest"),
        ("$env:CI = 1; npm.cmd test -- --watch=false", "npm test"),
        (r".\gradlew.bat test", "gradlew"),
        ("cargo test `\n  --features a,b # all of them", "cargo test"),
        ("$out = dotnet test --logger:trx", "dotnet test"),
        ("invoke-pester -Path tests", "Invoke-Pester"),
        ("cd api; if ($?) { go test ./... } else { exit 1 }", "go test"),
    ],
)  # fmt: skip
def test_a_check_and_its_program_are_found(command, program):
    assert (effects(command).verifies, effects(command).programs[0]) == (True, program)


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        (r"Get-Content src\a.py", [FileRead("/p/src/a.py")]),
        ("gc -Raw -Path:a.py,'it''s.py'", [FileRead("/p/a.py"), FileRead("/p/it's.py")]),
        (r"type C:\x\a.py -Total 5", [FileRead("C:/x/a.py", 1, 5)]),
        ("cat a.py -Tail 5", [FileRead("/p/a.py", partial=True)]),
        ("cat a.py | Select-Object -Skip 10 -First 5", [FileRead("/p/a.py", 11, 15)]),
        ("Set-Location -Path src; (cat a.py)", [FileRead("/p/src/a.py")]),
        ("cat a.py | Measure-Object -Line", []),
        ("cat a.py | Set-Content b.py", []),
        ("$text = cat a.py", []),
        ('cat "$dir/a.py"; cat "*.py"; cat Env:PATH; cat (Join-Path a b)', []),
        ("cd -StackName x; cat a.py", []),
    ],
)
def test_reads(command, reads):
    assert list(effects(command).reads) == reads


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("(cat a.py) -replace 'x','y' | Set-Content -Encoding utf8 a.py", ["a.py"]),
        ("Set-Content -Value 'rm b' a.py; 'x' | Out-File b.py -Append", ["a.py", "b.py"]),
        ("@'\nrm x.py\n'@ > a.py", ["a.py"]),
        (r"rm -Recurse -Force build\out -ErrorAction SilentlyContinue", ["build/out"]),
        ("Move-Item -Destination b.py a.py", ["a.py", "b.py"]),
        (r"Rename-Item src\a.py b.py", ["src/a.py", "src/b.py"]),
        ("New-Item -ItemType File -Path src -Name a.py", ["src/a.py"]),
        ("New-Item -ItemType Directory src", []),
        ("Remove-Item a.py -WhatIf; Remove-Item src -Include *.pyc; rm -rf a", []),
        ("pytest > $null 2>&1; pytest 2>nul", []),
        ("function clean { rm a.py }; <# rm b.py #> 'rm c.py'", []),
    ],
)
def test_edits(command, edits):
    assert [path.removeprefix("/p/") for path in effects(command).edits] == edits


def test_git_and_searches():
    assert effects('git add .; git commit -m "Say ""hi"""').commits
    assert effects(r"git checkout -- src\a.py").undoes == ("/p/src/a.py",)
    assert effects("Select-String -Pattern total -Path a.py").searched == ("/p/a.py",)
    assert effects("ls -Recurse | sls total").searches
    assert not effects("git log | sls total").searches


def test_a_windows_folder_is_not_left_by_guesswork():
    assert effects(r"cat ..\a.py; cat b.py", r"C:\p\q").reads == (FileRead(r"C:\p\q/b.py"),)


def test_bash_may_start_it():
    assert analyse(r"pwsh -NoProfile -Command 'gc src\a.py'", "/p").reads == (
        FileRead("/p/src/a.py"),
    )


@pytest.mark.parametrize("command", ["rm 'a", "rm a; (", "cmd --% & rm a", "(" * 5000, "rm a }"])
def test_what_does_not_parse_gives_nothing(command):
    assert effects(command) == Effects()


_PIECES = (
    "gc rm cd ni ren select sls if $a = -Path -First -Name , ( ) { } | ; & . > ' \" ` @ 1 \\ \n"
)


@given(st.lists(st.sampled_from([*_PIECES.split(" "), " ", " ", " "])).map("".join))
def test_no_text_gives_a_path_that_is_not_known(command):
    found = effects(command)
    assert "\0" not in "".join([*found.edits, *found.programs, *(r.path for r in found.reads)])


@pytest.mark.parametrize("tool", ["PowerShell", "Monitor"])
def test_hook_and_transcript_analyse_the_tools_command(story, tool):
    story.call(tool, {"command": "cd api; pytest -q"})
    [call] = story.analysis().session.all(Call)
    assert call.started.input == call.use.input
    assert (call.input.program, call.input.verifies) == ("pytest", True)
    assert story.analysis().text(f"command:{call.id}") == "cd api; pytest -q"
