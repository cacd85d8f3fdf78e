"""Each figure's place in a row's arrays, which ClickHouse adds up far faster than named values.

The places are part of the tables' format: add a new figure at the end, and move or remove none.
The common ones come first, since a row's arrays stop at its last known figure.
"""

MEANS = (
    "cohort.calls_per_session",
    "cohort.requests_per_session",
    "cohort.tokens_per_session",
    "derived.per_session_cost_delta",
    "derived.user_effort_delta",
    "runtime.assistant_token_delta",
    "derived.handoff_success",
    "derived.time_to_first_edit_delta",
    "usage.api_cost_usd",
    "usage.cache_read_tokens",
    "usage.cache_write_tokens",
    "usage.estimated_tokens",
    "usage.injected_tokens",
    "usage.input_tokens",
    "usage.output_tokens",
    "usage.tool_output_tokens",
    "waste.avoidable_tokens.high",
    "waste.avoidable_tokens.low",
    "waste.cache_breaks",
    "waste.context_growth_events",
    "waste.failed_commands",
    "waste.rereads",
    "derived.error_loop_detected",
    "derived.retry_after_error_count",
    "harness.context_pack_tokens",
    "harness.context_token_cost",
    "plugin.blocker_detected",
    "plugin.milestone_detected",
    "plugin.plan_artifact_created",
    "runtime.compaction_event_count",
    "derived.decision_reversal_count",
    "derived.wrong_path_depth",
    "runtime.degraded_mode_active",
    "runtime.hook_availability",
    "runtime.call_wait_ms.max",
    "runtime.call_wait_ms.p50",
    "runtime.call_wait_ms.p95",
    "derived.error_recovery_turns",
    "derived.first_decision_correct",
    "derived.first_tool_precision",
    "derived.time_to_first_correct_file_read",
    "usage.client_cost_usd",
    "usage.reasoning_tokens",
    "harness.plugin_latency_ms",
    "runtime.mcp_server_latency_ms.max",
    "runtime.mcp_server_latency_ms.p50",
    "runtime.mcp_server_latency_ms.p95",
    "runtime.restore_success",
    "runtime.rework_after_compaction",
    "runtime.snapshot_created",
    "runtime.ttfpa_post_compaction_ms",
    "plugin.plan_updated_count",
    "derived.instruction_adherence",
    "derived.plan_drift_score",
    "plugin.reminder_injection_count",
    "config.plan_artifact_enabled",
    "config.system_reminders_enabled",
    "harness.file_selection_latency_ms",
    "plugin.handoff_summary_created",
    "plugin.repo_memory_hit_count",
    "plugin.stale_memory_hit_count",
    "derived.memory_conflict_resolution",
    "derived.context_relevancy_score",
    "harness.output_applied",
    "llm-judge.faithfulness_score",
    "llm-judge.plan_optimality",
    "llm-judge.session_continuity_score",
    "llm-judge.task_intent_match",
    "usage.unlogged_cost_usd",
)
"""Those with 1 below the line."""

LEADING_MEANS = 8
"""So many are enough for the screen of `compare`."""

QUOTIENTS = (
    "cohort.calls_per_prompt",
    "cohort.cost_per_prompt",
    "cohort.cost_per_request",
    "cohort.tokens_per_request",
    "cohort.tool_output_per_call",
    "derived.tool_error_rate",
    "runtime.blocked_command_rate",
    "runtime.ctx_substitution_rate",
    "runtime.verbosity_ratio",
    "usage.prompt_cache_hit_rate",
    "recorder.coverage",
    "runtime.tool_interception_rate",
    "harness.plugin_error_rate",
    "runtime.ctx_execute_adoption_rate",
    "runtime.search_hit_rate",
    "runtime.bm25_reuse_rate",
    "runtime.fetch_cache_hit_rate",
    "runtime.file_read_avoidance_ratio",
    "derived.context_bloat_score",
    "derived.context_noise_ratio",
    "derived.context_precision",
    "derived.context_recall",
    "derived.context_relevant_recall",
    "derived.retrieval_precision",
    "derived.retrieval_recall",
    "plugin.prior_session_reuse",
)

BITS = {
    name: (2 * (place // 64) + turn, place % 64)
    for turn, names in enumerate((MEANS, QUOTIENTS))
    for place, name in enumerate(names)
}
"""The word and bit of `estimated` for each figure. The two lists take words in turn."""

WORDS = 1 + max(word for word, _ in BITS.values())
