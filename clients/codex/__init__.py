"""Codex: its files, the readers for rollouts and `codex exec --json`, and the benchmark driver."""

CLIENT_ID = "codex"

PUBLIC_TOOLS = """
    apply_patch close_agent exec exec_command grep_files list_dir local_shell read_file
    request_user_input send_input shell shell_command spawn_agent update_plan view_image wait
    wait_agent web_search write_stdin
"""

TURN_PREFIX_LENGTH = 6
"""How many first characters of a line's name stand for its turn."""
