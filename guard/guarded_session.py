"""Deciding, for one session, whether it may go on."""

import os
import threading
import time

from msgspec.structs import replace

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
from .standings import Standing, load_allowance, save_standing

_LOG_WAIT_SECONDS = 5
_POLL_SECONDS = 0.01
_MAX_SPARE = 1_000
_SAME_REQUEST_SECONDS = 5  # The client's date of a request differs a little from the log's.
_STANDING_SECONDS = 60  # An unchanged standing is saved this often, to show that the session runs.


class GuardedSession:
    """Answers a session's hooks, and keeps its agents' leases current. Any thread may use it."""

    def __init__(self, paths: Paths, session: str, folder: str) -> None:
        self._paths, self._id, self._folder = paths, session, folder
        self._limits: list[Limit] = []
        self._lock = threading.Lock()
        self._spending: Spending | None = None
        self._leases: dict[str, Lease] = {}
        self._told: set[str] = set()
        self._cold_at_start: ColdCache | None = None
        self._warned_of = 0.0
        self._standing = Standing(session, b"", Spent())
        self._saved = self._standing
        self._caps = Caps(warn_tokens=0)
        self._allowance = rules.Allowance()
        self.used_at = time.monotonic()

    def answer(self, request: GuardRequest, settings: Settings, is_attended: bool) -> GuardResponse:
        """Answer one hook, once the log has every reply that could matter."""
        deadline = time.monotonic() + _LOG_WAIT_SECONDS
        while True:
            with self._lock:
                is_late = time.monotonic() > deadline
                spending = self._spending_for(request, settings)
                self._update(spending)
                if is_late or not self._must_wait(spending, request):
                    if is_late:
                        self._lease(request.agent).write_off(spending.replies[request.agent])
                    response = self._decide(spending, request, is_attended)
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

    def _spending_for(self, request: GuardRequest, settings: Settings) -> Spending:
        known = self._spending
        # The transcript moves when the session enters a worktree.
        if not known or (known.settings, known.transcript) != (settings, request.transcript):
            known = self._spending = Spending(self._id, request.transcript, settings)
        if request.point is GuardPoint.REPLIED:
            known.note_model(request.model, request.context_window)
        return known

    def _update(self, spending: Spending) -> None:
        everywhere = load_caps(self._paths)
        project = project_for(everywhere, self._folder)
        self._caps = Caps(warn_tokens=0) if project is None else everywhere[project]
        self._allowance = load_allowance(self._paths, self._id)
        self._limits = latest_limits(self._paths, self._id) if self._caps.max_limit_share else []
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

    def _decide(self, spending: Spending, asked: GuardRequest, is_attended: bool) -> GuardResponse:
        if asked.point is GuardPoint.STARTED:
            self._cold_at_start = asked.cold_cache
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
        if asked.is_typed and (response := self._cold_cache_warning(spending, is_attended)):
            return response
        # The user does not see what a subagent's hook says.
        return GuardResponse(notice=self._blind_spot(spending) if asked.agent == MAIN else "")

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
        for agent, lease in self._leases.items():
            if lease.is_active:
                lease.unlogged(spending.replies[agent])
            if lease.is_active and lease.may_be_issued and not is_stopped:
                lease.issue(spending.replies[agent], spare)
            else:
                lease.revoke()
        now = time.time()
        if self._standing != self._saved or now - self._saved.checked_at > _STANDING_SECONDS:
            self._standing = replace(self._standing, checked_at=now)
            save_standing(self._paths, self._standing)
            self._saved = self._standing

    def _spare_for_each(self, spending: Spending) -> int:
        """Return each active agent's part of the requests that are sure to fit under the cap."""
        if (cap := rules.cost_cap(self._caps, self._allowance)) is None:
            return _MAX_SPARE
        room, costliest = (
            cap - (self._standing.spent.cost_usd or 0),
            spending.costliest_request_usd(),
        )
        if not costliest:
            return 0
        agents = sum(each.is_active for each in self._leases.values())
        return max(min(int(room / costliest / max(agents, 1)), _MAX_SPARE), 0)

    def _lease(self, agent: str) -> Lease:
        if agent not in self._leases:
            self._leases[agent] = Lease(self._paths.guard, self._id, agent)
        return self._leases[agent]

    def _revoke_leases(self) -> None:
        for lease in self._leases.values():
            lease.revoke()
