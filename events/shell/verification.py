"""The commands that test, build, lint or type-check."""

import re

from ctxstats.events.shell.programs import Invocation, is_python
from ctxstats.events.shell.words import names, split_arguments

# Programs that verify whatever their arguments.
_VERIFIERS = names(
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
    "bazel": names("test build coverage"),
    "biome": names("check lint ci"),
    "buf": names("lint build breaking"),
    "cabal": names("test build"),
    "cargo": names("test t build b check c clippy nextest bench"),
    "dart": names("test analyze compile"),
    "deno": names("test check lint"),
    "docker": names("build"),
    "dotnet": names("test build"),
    "flutter": names("test analyze build"),
    "go": names("test build vet"),
    "hatch": names("test build"),
    "helm": names("lint"),
    "lein": names("test"),
    "mix": names("test compile credo dialyzer"),
    "ng": names("test build lint e2e"),
    "npm": names("t"),
    "pdm": names("build"),
    "podman": names("build"),
    "poetry": names("build"),
    "pre-commit": names("run"),
    "rails": names("test"),
    "ruff": names("check"),
    "stack": names("test build"),
    "swift": names("test build"),
    "terraform": names("validate"),
    "uv": names("build"),
    "zig": names("test build"),
}
# Formatters verify only when told to report and change nothing.
_FORMATTERS = frozenset(
    {"black", "isort", "prettier", "rustfmt", "gofmt", "cargo fmt", "ruff format", "deno fmt"}
)
# Programs that are told what to do by the names of tasks, and their options that take a value.
_TASK_RUNNERS = {
    **dict.fromkeys(
        names(
            "just task rake invoke poe mage nx turbo lerna sbt meson vite next astro nuxt mkdocs"
        ),
        names("-f --justfile -d --filter"),
    ),
    **dict.fromkeys(("make", "gmake", "ninja"), names("-C -f -I --directory --file")),
    **dict.fromkeys(("gradle", "gradlew"), names("-p -x --exclude-task --tests")),
    **dict.fromkeys(("mvn", "mvnw"), names("-f -D -P")),
    "playwright": names(""),
}
_BUILD_BY_DEFAULT = names("make gmake ninja")
_PACKAGE_MANAGERS = names("npm pnpm yarn bun composer deno mise")
_SCRIPT_RUNNERS = names("sh bash zsh dash node tsx ts-node ruby php perl")
_ONLY_ASKS = names(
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
    return _is_verification(call) and _ONLY_ASKS.isdisjoint(call.arguments)


def _is_verification(call: Invocation) -> bool:
    program, arguments = call.program, call.arguments
    if program in _VERIFIERS:
        return arguments[:1] not in (["version"], ["-V"])
    if call.subcommand in _VERIFYING_SUBCOMMANDS.get(program, ()):
        return True
    if call.name in _FORMATTERS:
        return "--check" in arguments or "--check-only" in arguments or "-l" in arguments
    if program in _PACKAGE_MANAGERS:
        return _runs_a_verifying_package_script(call)
    if program in _TASK_RUNNERS:
        return _runs_a_verifying_task(call)
    if program in _SCRIPT_RUNNERS or is_python(program):
        return _interprets_a_verifying_script(call)
    if program == "cmake":
        return "--build" in arguments
    # The shell's own `test` compares things.
    return program != "test" and _SCRIPT.fullmatch(program) is not None


def _runs_a_verifying_package_script(call: Invocation) -> bool:
    script = call.subcommand
    if script in ("run", "run-script", "task", "workspace"):
        operands = split_arguments(call.arguments, ("-w", "--workspace", "--filter")).operands
        script = " ".join(operands[1:] if script == "workspace" else operands).removeprefix("run ")
        script = script.partition(" ")[0]
    elif script == "ci":  # installs the dependencies
        return False
    return script in _VERIFIERS or _TASK.search(script) is not None


def _runs_a_verifying_task(call: Invocation) -> bool:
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


def _interprets_a_verifying_script(call: Invocation) -> bool:
    found = split_arguments(call.arguments, ("-X", "-W", "-o"), options_first=True)
    if found.has("--test", "--check"):
        return True
    if call.program.endswith("sh") and found.has("-n"):
        return True
    if not found.operands or found.has("-c") or (call.program == "node" and found.has("-e")):
        return False
    script = found.operands[0].rpartition("/")[2]
    if script in ("manage.py", "setup.py", "artisan"):
        return found.operands[1:2] in (["test"], ["check"], ["build"])
    return _SCRIPT.fullmatch(script) is not None
