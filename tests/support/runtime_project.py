"""A project on disk whose sessions, told as stories, are put to memory and handoff."""

import time
from unittest import mock

from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest
from ctxstats.runtime import dispatch
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import Part
from ctxstats.runtime.permissions import launch, session_rules
from ctxstats.runtime.workspace import Workspace
from story import Story


class Project:
    def __init__(self, folder, part, paths=None):
        self.folder, self.top = folder, folder / "shop"
        self.paths = paths or Paths(folder / "state", folder)
        self.parts, self.config = frozenset({Part(part)}), Config()
        self.clock, self.flags = time.time() - 3000, []
        self.write(".git/HEAD", "ref: refs/heads/main\n")

    @property
    def workspace(self):
        return Workspace.at(self.top, self.paths, self.config)

    def write(self, name, text):
        (self.top / name).parent.mkdir(parents=True, exist_ok=True)
        (self.top / name).write_text(text)

    def begin(self, cwd=None):
        """The answer to its start is its `opening`."""
        self.clock += 100
        story = Story(cwd=cwd or self.top, at=self.clock)
        story.write(self.folder)
        story.opening = self.ask(story, HookPoint.STARTED)
        return story

    def end(self, story):
        story.write(self.folder)
        return self.ask(story, HookPoint.ENDED)

    def prompt(self, text, story=None):
        story = (story or self.begin()).prompt(text)
        return self.ask(story, HookPoint.PROMPTED, prompt=text)

    def ask(self, story, point, **more):
        where = {"session": story.id, "cwd": story.cwd, "transcript": story.transcript}
        workspace = Workspace.at(story.cwd, self.paths, self.config)
        request = HookRequest(point=point, **where, **more)
        context = HookContext(request, workspace, self.parts, time.time(), True, True)
        if point in (HookPoint.STARTED, HookPoint.RESUMED):
            with mock.patch.object(launch, "arguments_of", lambda _: ["claude", *self.flags]):
                session_rules.record_launch(context, story.cwd)
        answer = dispatch.answer(context)
        assert not [report.note for report in answer.reports if report.note]
        return answer

    def work_tree(self, name, branch):
        self.write(f".git/worktrees/{name}/HEAD", f"ref: refs/heads/{branch}\n")
        (tree := self.folder / name).mkdir()
        self.write(f".git/worktrees/{name}/gitdir", f"{tree}/.git\n")
        (tree / ".git").write_text(f"gitdir: {self.top}/.git/worktrees/{name}\n")
        return tree
