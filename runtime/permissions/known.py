"""The settings of Claude Code 2.1.358 that are harmless, or whose limits are known.

Anything that is missing here blocks our tools, so a newer client's additions are safe until someone
has read what they mean. The names are those of `claude --help` and the Agent SDK's types.
"""

import re

from ...events.plain_text import word_set

COUNTERPARTS = {
    "ctx_execute": ("Bash",),
    "ctx_read": ("Read",),
    "ctx_search": ("Read", "Grep"),
    "ctx_fetch": ("WebFetch",),
}
"""The client's tools whose work each of ours can do."""

ALL = "*"
"""Stands for every tool in a limit."""

MODES = word_set("acceptEdits auto bypassPermissions default dontAsk manual plan")

LIMITING_VARIABLES = {
    "CLAUDE_BG_SESSION_PERMISSION_RULES": ALL,
    "CLAUDE_CODE_DISABLE_WEB_FETCH": "WebFetch",
    "CLAUDE_CODE_MANAGED_SETTINGS_PATH": ALL,
    "CLAUDE_CODE_PLUGIN_CACHE_DIR": ALL,
    "CLAUDE_CODE_PLUGIN_DIRS": ALL,
    "CLAUDE_CODE_PLUGIN_SEED_DIR": ALL,
    "CLAUDE_CODE_REMOTE_SETTINGS_PATH": ALL,
    "CLAUDE_CODE_RESTRICTED": ALL,
    "CLAUDE_CODE_SCRIPT_CAPS": "Bash",
    "CLAUDE_CODE_SHELL_PREFIX": "Bash",
    "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "Bash",
}
"""The variables that limit a tool, or load settings or plugins from a place we don't read."""

# Settings.

READ_SETTINGS = word_set("agent enabledPlugins env hooks permissions sandbox")

HARMLESS_SETTINGS = word_set("""
    $schema additionalMarketplaces advisorModel agentPushNotifEnabled allowAllClaudeAiMcps
    allowClaudeInChromeWithManagedMcp allowedChannelPlugins allowedHttpHookUrls allowedMarketplaces
    allowedMcpServers allowedProviders allowManagedHooksOnly allowManagedMcpServersOnly
    allowManagedPermissionRulesOnly allowNestedModelAccessUnderForceLogin alwaysThinkingEnabled
    apiKeyHelper appendPlugins askUserQuestionTimeout attribution attributionProject
    attributionProjectPolicy autoCompactEnabled autoCompactWindow autoContinueAtUsageLimit
    autoDreamEnabled autoMemoryDirectory autoMemoryEnabled autoMode autoScrollEnabled
    autoUpdatesChannel autoUploadSessions availableModels availableModelsMatch awsAuthRefresh
    awsCredentialExport bashEditDiffEnabled bashOutputMaxChars blockedMarketplaces channelsEnabled
    claudeMd claudeMdExcludes cleanupPeriodDays companyAnnouncements crossSessionInbound
    customHeadersHelper daemonColdStart defaultShell defaultView deniedMcpServers deniedModels
    desktopMcpServersListScope desktopSessionCleanupPeriodDays dialogExpiry disableAgentView
    disableAllHooks disableArtifact disableAutoMode disableBundledSkills disableClaudeAiConnectors
    disableCommandPluginSources disableDeepLinkRegistration disabledMcpjsonServers
    disableRemoteControl disableReplyCheck disableSideloadFlags disableSkillShellExecution
    disableWindowsBashCommandSplit disableWorkflows downloadsMirrorUrl editorMode effortLevel
    emojiCompletionEnabled enableAllProjectMcpServers enableArtifact enabledMcpjsonServers
    enableWorkflows enforceAvailableModels extraKnownMarketplaces fallbackModel fastMode
    fastModePerSessionOptIn feedbackDrafts feedbackSurveyRate fileCheckpointingEnabled
    fileSuggestion footerLinksRegexes forceLoginGatewayUrl forceLoginMethod forceLoginOrgUUID
    forceRemoteSettingsRefresh gatewayInternalNetworks gcpAuthRefresh httpHookAllowedEnvVars
    idleCompaction includeCoAuthoredBy includeGitInstructions inferenceIdpOidc
    inputNeededNotifEnabled isolatePeerMachines keybindingFlavor language lockedEffortLevel
    managedMcpServers managedSourcesBehavior maxEffortLevel maxProseWidth minimumVersion model
    modelOverrides modelPicker modelPricing modelSettings otelHeadersHelper outputStyle
    parentSettingsBehavior plansDirectory pluginConfigs pluginRedirects pluginSuggestionMarketplaces
    pluginTrustMessage precomputeCompactionEnabled preferredNotifChannel prefersReducedMotion
    prependPlugins processWrapper promptCacheTtl promptSuggestionEnabled proxyAuthHelper
    prUrlTemplate remote remoteControlAtStartup requiredMaximumVersion requiredMinimumVersion
    respectGitignore respondToBashCommands showClearContextOnPlanAccept showMessageTimestamps
    showThinkingSummaries showTurnDuration skillListingBudgetFraction skillListingMaxDescChars
    skillOverrides skipAutoPermissionPrompt skipDangerousModePermissionPrompt skipWebFetchPreflight
    spellcheck spinnerTipsEnabled spinnerTipsOverride spinnerVerbs sshConfigs sshHostCommands
    statusLine strictKnownMarketplaces strictPluginOnlyCustomization subagentPromptCacheTtl
    subagentStatusLine switchModelsOnFlag syncClaudeAiPlugins syncClaudeAiSkills
    syntaxHighlightingDisabled taskOutputMaxChars teammateMode terminalProgressBarEnabled
    terminalTitleFromRename theme timeFormat timeZone todoFeatureEnabled tui ultracode
    useAutoModeDuringPlan verbose viewMode vimInsertModeRemaps voice voiceEnabled
    wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled workflowSizeGuideline worktree
""")

PERMISSION_KEYS = word_set("""
    additionalDirectories allow ask blockReadsExemptPaths defaultMode deny denyInsteadOfPrompting
    disableAutoMode disableBypassPermissionsMode skipDangerousModePermissionPrompt
    webFetchAllowRulesSkipAsk
""")

CONFINING_KEYS = word_set("""
    blockFileToolReadsOutsideWorkingDirectories blockReadsOutsideWorkingDirectories
    blockWritesOutsideWorkingDirectories
""")
"""The keys under `permissions` that confine the agent to its folders.

`ctx_read` keeps to those anyway, but code can't be confined.
"""

SANDBOX_KEYS = word_set("""
    allowAppleEvents allowManagedExcludedCommandsOnly allowNestedUserNamespaces allowNewRepositories
    allowUnsandboxedCommands autoAllowBashIfSandboxed bwrapPath credentials.allowPlaintextInject
    credentials.awsPairs credentials.envVars credentials.sigv4 enabled enableWeakerNestedSandbox
    enableWeakerNetworkIsolation excludedCommands failIfUnavailable filesystem.allow
    filesystem.allowManagedReadPathsOnly filesystem.allowRead filesystem.allowWrite
    filesystem.denyWrite filesystem.disabled ignoreViolations limits network.allow
    network.allowAllUnixSockets network.allowedDomains network.allowLocalBinding
    network.allowLocalPorts network.allowMachLookup network.allowUnixSockets network.covers
    network.httpProxyPort network.socksProxyPort network.tlsTerminate network.trustGitOverSsh
    ripgrep socatPath
""")
"""The sandbox keys that affect only commands. `ctx_execute` is withheld in a sandbox anyway."""

LIMITING_SANDBOX_KEYS = {
    "credentials.files": "Read",
    "credentials.preset": "Read",
    "filesystem.ask": "Read",
    "filesystem.deny": "Read",
    "filesystem.denyRead": "Read",
    "network.allowManagedDomainsOnly": "WebFetch",
    "network.ask": "WebFetch",
    "network.deniedDomains": "WebFetch",
    "network.deny": "WebFetch",
    "network.strictAllowlist": "WebFetch",
}
"""The sandbox keys that also restrict another tool."""

PARAMETERS = {
    "Bash": word_set("command dangerouslyDisableSandbox description run_in_background timeout"),
    "Read": word_set("file_path limit offset pages"),
    "WebFetch": word_set("prompt url"),
}
"""Each tool's parameters. A rule such as `Bash(timeout:5*)` is about calls with that value."""

PROTECTED_NAMES = word_set("""
    .bash_aliases .bash_login .bash_logout .bash_profile .bashrc .bazelrc .bazelversion .cargo
    .claude .claude.json .devcontainer .devcontainer.json .envrc .git .gitconfig .gitmodules .husky
    .idea .mcp.json .mvn .npmrc .pnp.cjs .pnpmfile.cjs .pre-commit-config.yaml .profile .ripgreprc
    .vscode .yarn .yarnrc .yarnrc.yml .zlogin .zlogout .zprofile .zshenv .zshrc bunfig.toml
    gradle-wrapper.properties lefthook.yml pyrightconfig.json
""")
"""Files and folders that the client asks before writing, even where Bash is allowed."""

HARMLESS_HOOK = re.compile(
    r"(\S*/)?rtk hook( \w+)?|\S*/rtk-rewrite\.sh|context-mode hook [\w -]+"
    r"|[^;&|]*/context-mode(/[\w.-]+)?/hooks/pretooluse\.mjs\"?"
)
"""The commands of rtk and context-mode, which steer calls and have no rules of their own."""

# Agents and skills.

READ_DEFINITION_KEYS = word_set(
    "disallowed-tools disallowedTools hooks permissionMode skills tools"
)

HARMLESS_DEFINITION_KEYS = word_set("allowed-tools allowedTools disable-model-invocation isolation")
"""The harmless keys that `may_restrict` would otherwise take for restrictions."""

BUILT_IN_AGENTS = word_set("claude explore general-purpose plan")

BUILT_IN_SKILLS = word_set("""
    claude-api code-review dataviz fewer-permission-prompts init keybindings-help loop
    plugin-authoring run security-review simplify update-config workflow-authoring
""")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RESTRICTING_WORD = re.compile(
    r"(allow|block|confin|den[iy]|disabl|disallow|enforc|exclu|forbid|guard|ignor|isolat|jail"
    r"|limit|lock|permi|polic|prevent|prohibit|protect|refus|requir|restrict|sandbox|secur"
    r"|strict|trust|(black|white)list)\w*"
    r"|(access|bash|command|domain|exec|fetch|file|host|network|path|read|rule|shell|tool|write)s?"
    r"|director(y|ies)|execution|no|offline|only|readonly|web"
)


def may_restrict(key: str) -> bool:
    """Return whether an unknown key's name suggests a restriction.

    Users' files also hold notes, other programs' keys and those of older clients, which the
    client ignores. So only in managed settings does every unknown key count.
    """
    return any(_RESTRICTING_WORD.fullmatch(word.lower()) for word in _WORD.findall(key))
