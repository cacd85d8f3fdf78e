"""Deciding, for one session, whether it may go on."""

import os
import threading
import time

from msgspec.structs import replace

from ..clients.claude.guard_protocol import hides_stop
from ..core.files import write_private
from ..core.paths import Paths
from ..events.guard_messages import ColdCache, GuardPoint, GuardRequest, GuardResponse
from ..events.types import MAIN
from ..settings.loading import Settings
from ..signals.usage_limits import Limit
from . import messages, rules
from .caps import Caps, project_for
from .caps import load as load_caps
from .leases import Lease
from .limit_readings import latest_limits
from .rules import Reached, Spent
from .spending import Spending
from .standings import (
    Standing,
    load_allowance,
    load_standing,
    save_standing,
    standing_file,
    stop_message_file,
)

_LOG_WAIT_SECONDS = 5
_POLL_SECONDS = 0.01
_MAX_SPARE = 1_000
_SAME_REQUEST_SECONDS = 5  # The client's date of a request differs a little from the log's.


class GuardedSession:
    """Answers a session's hooks, and keeps its agents' leases current. Any thread may use it."""

    def __init__(self, paths: Paths, session: str) -> None:
        self._paths, self._id = paths, session
        self._lock = threading.Lock()
        self._folder = ""
        self._caps = Caps(warn_tokens=0)
        self._allowance = rules.Allowance()
        self._limits: list[Limit] = []
        self._told: set[str] = set()
        self._cold_at_start: ColdCache | None = None
        self._warned_of = 0.0
        self.used_at = time.monotonic()
        self._start_from_files()

    def _start_from_files(self) -> None:
        """Drop what was read from the logs, and take up the saved standing, if there is one."""
        self._spending: Spending | None = None
        self._leases: dict[str, Lease] = {}
        self._saved = load_standing(standing_file(self._paths, self._id))
        self._standing = self._saved or Standing(self._id, b"", Spent())

    def answer(self, request: GuardRequest, folder: str, settings: Settings) -> GuardResponse:
        """Answer one hook, once the log has every reply that could matter."""
        deadline = time.monotonic() + _LOG_WAIT_SECONDS
        while True:
            with self._lock:
                is_late = time.monotonic() > deadline
                self._drop_if_forgotten()
                self._folder = folder
                self._note_key(request)
                spending = self._spending_for(request, settings)
                self._update(spending)
                if is_late or not self._must_wait(spending, request):
                    if is_late:
                        self._lease(request.agent).write_off(spending.replies[request.agent])
                    response = self._decide(spending, request)
                    self._leave_stop_message(request, response)
                    self._publish(spending)
                    self.used_at = time.monotonic()
                    return response
            time.sleep(_POLL_SECONDS)

    def renew_leases(self) -> bool:
        """Read what the logs have gained, if any agent is at work. Return whether one is."""
        # A hook that holds the lock does the same, and may be reading a long log.
        if not self._lock.acquire(blocking=False):
            return True
        try:
            self._drop_if_forgotten()
            if not (self._spending and any(each.is_active for each in self._leases.values())):
                self._revoke_leases()
                return False
            self.used_at = time.monotonic()
            self._update(self._spending)
            self._publish(self._spending)
            return True
        except BaseException:
            self._revoke_leases()
            raise
        finally:
            self._lock.release()

    def once(self, notice: str) -> str:
        """Return a notice the first time, and "" after that."""
        is_new = notice not in self._told
        self._told.add(notice)
        return notice if is_new else ""

    def _drop_if_forgotten(self) -> None:
        """Write nothing more of a session whose files were deleted, until its next hook."""
        if self._saved and not standing_file(self._paths, self._id).exists():
            self._revoke_leases()
            self._start_from_files()

    def _note_key(self, request: GuardRequest) -> None:
        since = None if request.point is GuardPoint.STARTED else self._standing.has_key_since
        since = (since or time.time()) if request.has_key else None
        self._standing = replace(self._standing, has_key_since=since)

    def _spending_for(self, request: GuardRequest, settings: Settings) -> Spending:
        known = self._spending
        # The transcript moves when the session enters a worktree.
        if not known or (known.settings, known.transcript) != (settings, request.transcript):
            known = self._spending = Spending(self._id, request.transcript, settings)
        if request.point is GuardPoint.REPLIED:
            known.note_model(request.model, request.context_window)
        elif request.point is GuardPoint.SWITCHED:
            known.note_switch(request.model)
        return known

    def _update(self, spending: Spending) -> None:
        everywhere = load_caps(self._paths)
        project = project_for(everywhere, self._folder)
        self._caps = Caps(warn_tokens=0) if project is None else everywhere[project]
        self._allowance = load_allowance(self._paths, self._id)
        has_limit_cap = self._caps.max_limit_share is not None
        self._limits = latest_limits(self._paths, self._standing) if has_limit_cap else []
        spending.read_new()
        key, spent = os.fsencode(project or ""), spending.spent()
        self._standing = replace(self._standing, project=key, spent=spent)

    def _reached(self, *, spawns: bool = False) -> list[Reached]:
        spent, limits = self._standing.spent, self._limits
        return rules.reached_caps(self._caps, self._allowance, spent, limits, spawns=spawns)

    def _must_wait(self, spending: Spending, request: GuardRequest) -> bool:
        if request.point not in (GuardPoint.PROMPTED, GuardPoint.REPLIED):
            return False
        lease = self._lease(request.agent)
        unlogged = lease.unlogged(spending.replies[request.agent], is_asking=True)
        if lease.silent_at is not None or self._caps.max_cost_usd is None or self._reached():
            return False
        return unlogged > 1 + self._spare_for_each(spending)

    def _decide(self, spending: Spending, asked: GuardRequest) -> GuardResponse:
        if asked.point is GuardPoint.STARTED:
            self._cold_at_start = asked.cold_cache
        if asked.is_in_background:
            return GuardResponse()
        spawns = asked.point is GuardPoint.SPAWNING
        if not spawns:
            # A prompt may go to another model, which only the hook after its reply names.
            self._lease(asked.agent).may_be_issued = asked.point is GuardPoint.REPLIED
        if reached := self._reached(spawns=spawns):
            self._standing = replace(
                self._standing, stopped_at=time.time(), refused_subagent=spawns
            )
            return GuardResponse(stop=messages.stopped(self._id, reached, self._standing.spent))
        if spawns:
            spending.admit_subagent(asked.call)
        if asked.is_typed and (response := self._cold_cache_warning(spending, asked.is_attended)):
            return response
        # The user does not see what a subagent's hook says.
        return GuardResponse(notice=self._blind_spot(spending) if asked.agent == MAIN else "")

    def _leave_stop_message(self, request: GuardRequest, response: GuardResponse) -> None:
        """Keep the message of a stop that the client hides, until the session ends or goes on."""
        file = stop_message_file(self._paths, self._id)
        if response.stop and hides_stop(request):
            write_private(file, response.stop.encode(), sync=False)
        elif request.is_typed:
            file.unlink(missing_ok=True)

    def _cold_cache_warning(self, spending: Spending, is_attended: bool) -> GuardResponse | None:
        """Hold a person's prompt back once, while they can still save the money. Scripts go on."""
        cache = spending.cold_cache(time.time()) if spending.has_turns else self._cold_at_start
        if not (cache and 0 < self._caps.warn_tokens <= cache.tokens):
            return None
        if cache.last_used_at <= self._warned_of:
            return None
        self._warned_of = cache.last_used_at + _SAME_REQUEST_SECONDS
        # Nobody would send a scheduled prompt again.
        is_held = is_attended and not spending.has_scheduled_prompts
        warning = messages.cold_cache(cache, is_held=is_held)
        return GuardResponse(stop=warning) if is_held else GuardResponse(notice=warning)

    def _blind_spot(self, spending: Spending) -> str:
        """Return a notice, once, if the cost cap misses some of what the session spends."""
        if self._caps.max_cost_usd is None:
            return ""
        if self._lease(MAIN).silent_at == 0:
            return self.once(messages.NO_LOG)
        models = spending.unpriced_models
        return self.once(messages.unpriced(models)) if models else ""

    def _publish(self, spending: Spending) -> None:
        """Write the leases and the standing."""
        is_stopped, spare = bool(self._reached()), self._spare_for_each(spending)
        is_on = self._paths.guard_caps.exists()  # If not, its files are being deleted.
        for agent, lease in self._leases.items():
            if lease.is_active:
                lease.unlogged(spending.replies[agent])
            if lease.is_active and lease.may_be_issued and is_on and not is_stopped:
                lease.issue(spending.replies[agent], spare)
            else:
                lease.revoke()
        if self._standing != self._saved:
            self._standing = replace(self._standing, checked_at=time.time())
            save_standing(self._paths, self._standing)
            self._saved = self._standing

    def _spare_for_each(self, spending: Spending) -> int:
        """Return each active agent's part of the requests that are sure to fit under the cap."""
        if (cap := rules.cost_cap(self._caps, self._allowance)) is None:
            return _MAX_SPARE
        if not (costliest := spending.costliest_request_usd()):
            return 0
        room = cap - (self._standing.spent.cost_usd or 0)
        agents = sum(each.is_active for each in self._leases.values())
        return max(min(int(room / costliest / max(agents, 1)), _MAX_SPARE), 0)

    def _lease(self, agent: str) -> Lease:
        if agent not in self._leases:
            self._leases[agent] = Lease(self._paths.guard, self._id, agent)
        return self._leases[agent]

    def _revoke_leases(self) -> None:
        for lease in self._leases.values():
            lease.revoke()
