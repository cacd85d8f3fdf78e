CREATED = "plugin.plan_artifact_created"
UPDATES = "plugin.plan_updated_count"
DRIFT = "derived.plan_drift_score"
MILESTONE = "plugin.milestone_detected"
BLOCKER = "plugin.blocker_detected"
PHASES = "plugin.plan_phase_transitions"
ADHERENCE = "derived.instruction_adherence"


def todos(story, *steps, done=0):
    states = ["completed"] * done + ["pending"] * len(steps)
    items = [{"content": s, "status": state} for s, state in zip(steps, states, strict=False)]
    return story.call("TodoWrite", {"todos": items})


def test_with_no_plan_the_gate_is_closed(story):
    assert story.reply().value(CREATED) is False
    for signal in (UPDATES, DRIFT, ADHERENCE):
        assert "no plan" in story.reason(signal)


def test_the_clients_own_plan_is_an_estimate_and_status_is_no_drift(story):
    todos(story, "Look", "Fix", "Test")
    todos(story, "Look", "Fix", "Test")
    todos(story, "Look", "Fix", "Test", done=1)
    assert (story.value(CREATED), story.value(UPDATES), story.value(DRIFT)) == (True, 1, 0)
    todos(story, "Look", "Rewrite", "Test", "Ship", done=1)
    drift = story.reading(DRIFT)
    assert (drift.fraction, drift.basis) == ((2, 4), "estimated")
    assert "client's own plan" in drift.reason


def test_tasks_that_are_created_in_a_row_are_the_first_version(story):
    for number, subject in ((7, "Look"), (8, "Fix")):
        story.call("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
    assert (story.value(UPDATES), story.value(MILESTONE)) == (0, False)
    story.call("TaskUpdate", {"taskId": "7", "status": "completed"})
    story.call("TaskUpdate", {"taskId": "8", "status": "deleted"})
    assert (story.value(UPDATES), story.value(DRIFT), story.value(MILESTONE)) == (2, 0.5, True)


def test_only_an_approved_plan_counts(story):
    plan = {"plan": "# Plan\n1. Edit cart.py\n2. Run pytest"}
    story.call("ExitPlanMode", plan, refused="The user doesn't want to proceed")
    assert story.value(CREATED) is False
    assert story.call("ExitPlanMode", plan).edit("cart.py").reading(ADHERENCE).fraction == (1, 2)


def test_a_plugins_plan_wins_over_the_clients(story):
    todos(story, "Mine")
    for phase, steps in (("design", ["A"]), ("design", ["A", "B"]), ("build", ["A", "B"])):
        story.report("plan", steps=[{"text": text} for text in steps], phase=phase)
    assert (story.value(UPDATES), story.reading(UPDATES).basis) == (1, "reported")
    assert story.value(PHASES) == ["design", "build"]


def test_adherence_is_the_longest_run_in_the_planned_order(story):
    steps = ("Think it over", "Fix src/cart.py", "Update tax.py", "Run `npm test`", "Tell the team")
    todos(story, *steps)
    todos(story, *steps, done=1)
    story.edit("tax.py").edit("src/cart.py").bash("npm test")
    assert story.reading(ADHERENCE).fraction == (3, 5)
    assert story.edit("tax.py").bash("npm test").reading(ADHERENCE).fraction == (4, 5)


def test_a_step_s_command_is_known_behind_its_launcher(story):
    todos(story, "Run `python3 -m unittest`", "Run `uv run alembic check`", "Run `uv run seed`")
    story.bash("python -m unittest -v").bash("uv run alembic check")
    assert story.reading(ADHERENCE).fraction == (2, 3)


def test_a_verification_that_goes_from_failing_to_passing_is_a_milestone(story):
    story.bash("pytest").bash("pytest | tail", "1 failed, 3 passed").bash("ruff check")
    assert story.value(MILESTONE) is False
    assert story.bash("pytest -q").value(MILESTONE) is True


def test_a_blocker_is_three_failures_with_no_success_after(story):
    for _ in range(2):
        story.bash("make", exit_code=2)
    assert story.value(BLOCKER) is False
    assert story.bash("ls").bash("make", exit_code=2).value(BLOCKER) is True
    assert story.bash("make").value(BLOCKER) is False


def test_milestones_and_blockers_can_be_reported(story):
    story.report("milestone").report("blocker")
    assert [story.reading(s).basis for s in (MILESTONE, BLOCKER)] == ["reported"] * 2


def test_phases_come_from_the_calls(story):
    assert story.bash("git status").reason(PHASES)
    todos(story.read("a.py").grep("x"), "Fix")
    todos(story.edit("a.py"), "Fix", done=1).edit("b.py").bash("pytest")
    assert story.value(PHASES) == ["explore", "plan", "implement", "verify"]


def test_a_step_may_name_its_file_in_any_spelling(story):
    todos(story, "Edit .github/ci.yml", "Edit ./src/cart.py", f"Edit {story.cwd}/tax.py")
    story.edit(".github/ci.yml").edit("src/cart.py").edit("tax.py")
    assert story.reading(ADHERENCE).fraction == (3, 3)
