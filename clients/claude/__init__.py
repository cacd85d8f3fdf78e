"""Claude Code and Claude Desktop: their files, the readers for those, and the benchmark driver."""

CLIENT_ID = "claude-code"

PUBLIC_TOOLS = """
    Agent AskUserQuestion Bash BashOutput Edit EnterPlanMode EnterWorktree ExitPlanMode
    ExitWorktree Glob Grep KillShell LS LSP ListMcpResourcesTool Monitor MultiEdit NotebookEdit
    NotebookRead Read ReadMcpResourceTool SendMessage Skill SlashCommand Task TaskCreate TaskGet
    TaskList TaskOutput TaskStop TaskUpdate TeamCreate TeamDelete TodoRead TodoWrite ToolSearch
    WebFetch WebSearch Write exit_plan_mode
"""
