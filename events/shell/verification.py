"""The commands that test, build, lint or type-check."""

import re

from ..plain_text import word_set
from .arguments import split_arguments
from .programs import Invocation, is_python

# Programs that verify whatever their arguments.
_VERIFIERS = word_set(
    "pytest py.test unittest doctest nose2 tox nox mypy dmypy pyright basedpyright pyre pyrefly ty"
    " flake8 pylint pyflakes pycodestyle bandit lint-imports py_compile compileall sphinx-build"
    " jest vitest mocha ava tap karma jasmine tsc tsgo vue-tsc svelte-check eslint oxlint"
    " stylelint markdownlint webpack rollup esbuild tsup"
    " golangci-lint staticcheck gotestsum golint rustc"
    " rspec rubocop standardrb phpunit pest phpstan psalm phpcs"
    " gcc g++ cc c++ clang clang++ clang-tidy cppcheck ctest javac kotlinc ktlint detekt ghc hlint"
    " swiftc swiftlint xcodebuild msbuild"
    " shellcheck bats hadolint yamllint actionlint tflint luacheck busted prove"
    " Invoke-Pester Invoke-ScriptAnalyzer"
)
_VERIFYING_SUBCOMMANDS = {
    **dict.fromkeys(word_set("cabal dotnet hatch stack swift zig"), word_set("test build")),
    **dict.fromkeys(word_set("docker pdm podman poetry uv"), word_set("build")),
    **dict.fromkeys(word_set("lein rails"), word_set("test")),
    "bazel": word_set("test build coverage"),
    "biome": word_set("check lint ci"),
    "buf": word_set("lint build breaking"),
    "cargo": word_set("test t build b check c clippy nextest bench"),
    "dart": word_set("test analyze compile"),
    "deno": word_set("test check lint"),
    "flutter": word_set("test analyze build"),
    "go": word_set("test build vet"),
    "helm": word_set("lint"),
    "mix": word_set("test compile credo dialyzer"),
    "ng": word_set("test build lint e2e"),
    "npm": word_set("t"),
    "pre-commit": word_set("run"),
    "ruff": word_set("check"),
    "terraform": word_set("validate"),
}
# Formatters verify only when told to report and change nothing.
_FORMATTERS = frozenset(
    {"black", "isort", "prettier", "rustfmt", "gofmt", "cargo fmt", "ruff format", "deno fmt"}
)
# Programs that are told what to do by the names of tasks, and their options that take a value.
_TASK_RUNNERS = {
    **dict.fromkeys(
        word_set(
            "just task rake invoke poe mage nx turbo lerna sbt meson vite next astro nuxt mkdocs"
        ),
        word_set("-f --justfile -d --filter"),
    ),
    **dict.fromkeys(("make", "gmake", "ninja"), word_set("-C -f -I --directory --file")),
    **dict.fromkeys(("gradle", "gradlew"), word_set("-p -x --exclude-task --tests")),
    **dict.fromkeys(("mvn", "mvnw"), word_set("-f -D -P")),
    "playwright": word_set(""),
}
_BUILD_BY_DEFAULT = word_set("make gmake ninja")
_PACKAGE_MANAGERS = word_set("npm pnpm yarn bun composer deno mise")
_SCRIPT_RUNNERS = word_set("sh bash zsh dash node tsx ts-node ruby php perl")
_INFO_OPTIONS = word_set(
    "--version -version --help -h --collect-only --co --listTests --list --dry-run --init"
)

_TASK = re.compile(
    r"(?:^|[:_.-])(?:tests?|specs?|e2e|build|compile|lint|checks?|typecheck|tsc|types|verify"
    r"|validate|vet|ci|clippy|assemble|coverage|pytest|mypy)(?:$|[:_.A-Z-])|[a-z]Test$"
)
_SCRIPT = re.compile(
    r"(?:run[_-]?)?(?:all[_-])?(?:tests?|checks?|lint|build|verify|validate|typecheck|ci)"
    r"(?:[_-]all)?(?:\.\w+)?|test[_-][\w-]+\.\w+|[\w.-]+[._-](?:tests?|spec)\.\w+"
)


def verifies(call: Invocation) -> bool:
    return _is_verification(call) and _INFO_OPTIONS.isdisjoint(call.arguments)


def _is_verification(call: Invocation) -> bool:
    program, arguments = call.program, call.arguments
    if program in _VERIFIERS:
        return arguments[:1] not in (["version"], ["-V"])
    if call.subcommand in _VERIFYING_SUBCOMMANDS.get(program, ()):
        return True
    if call.name in _FORMATTERS:
        return "--check" in arguments or "--check-only" in arguments or "-l" in arguments
    if program in _PACKAGE_MANAGERS:
        return _package_script_verifies(call)
    if program in _TASK_RUNNERS:
        return _task_verifies(call)
    if program in _SCRIPT_RUNNERS or is_python(program):
        return _script_verifies(call)
    if program == "cmake":
        return "--build" in arguments
    # The shell's own `test` compares things.
    return program != "test" and _SCRIPT.fullmatch(program) is not None


def _package_script_verifies(call: Invocation) -> bool:
    script = call.subcommand
    if script in ("run", "run-script", "task", "workspace"):
        operands = split_arguments(call.arguments, ("-w", "--workspace", "--filter")).operands
        script = " ".join(operands[1:] if script == "workspace" else operands).removeprefix("run ")
        script = script.partition(" ")[0]
    elif script == "ci":  # installs the dependencies
        return False
    return script in _VERIFIERS or _TASK.search(script) is not None


def _task_verifies(call: Invocation) -> bool:
    found = split_arguments(call.arguments, _TASK_RUNNERS[call.program])
    tasks = [word for word in found.operands if "=" not in word and not word.isdigit()]
    if call.program in _BUILD_BY_DEFAULT:
        if found.has("-n", "-v" if call.program != "ninja" else "-t"):
            return False
        if not tasks or "all" in tasks:
            return True
    if call.program.startswith("mvn") and ("package" in tasks or "install" in tasks):
        return True
    return any(map(_TASK.search, tasks))


def _script_verifies(call: Invocation) -> bool:
    found = split_arguments(call.arguments, ("-X", "-W", "-o"), options_first=True)
    if found.has("--test", "--check") or (call.program.endswith("sh") and found.has("-n")):
        return True
    if not found.operands or found.has("-c") or (call.program == "node" and found.has("-e")):
        return False
    script = found.operands[0].rpartition("/")[2]
    if script in ("manage.py", "setup.py", "artisan"):
        return found.operands[1:2] in (["test"], ["check"], ["build"])
    return _SCRIPT.fullmatch(script) is not None
