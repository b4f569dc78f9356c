#compdef rtk-hook
# Generated from cmd/rtk-hook by `make docs`. DO NOT EDIT.

if ((CURRENT == 2)); then
  local -a subcommands=(
    'install:Add the hook to an agent'\''s settings'
    'uninstall:Remove the hook from an agent'\''s settings'
    'doctor:Check that the hook works in each agent'
    'savings:Show the tokens that rtk has saved, here and in Hermes'\''s containers'
    'explain:Show why a command would or would not be rewritten'
    'guard:Run a command and limit its output'
    'artifacts:List, read or remove saved command output'
    'approve:Approve an agent'\''s push of one image to one public tag'
    'hermes:Answer Hermes (the agent runs this, not you)'
    'claude:Answer Claude Code (the agent runs this, not you)'
    'codex:Answer Codex (the agent runs this, not you)'
    'gemini:Answer Gemini CLI (the agent runs this, not you)'
    'copilot:Answer Copilot CLI (the agent runs this, not you)'
    'opencode:Answer OpenCode (the agent runs this, not you)'
    'version:Print the version'
    'help:Describe a command'
  )
  _describe command subcommands
  return
fi

shift words
((CURRENT--))
case $words[1] in
  install)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]' \
      '--skill[add a skill that tells the model how to get a command'\''s full output]' \
      '--print[print the settings to add by hand, and write nothing]' \
      '--dry-run[print the changes as a diff, and write nothing]' \
      '--profile=[use this Hermes profile (default\: the one in HERMES_HOME)]:NAME:_default' \
      '--backends=[let Hermes rewrite commands on these backends, such as local,docker,ssh\:NAME, or all]:LIST:_default' \
      '--shell-hook[use a Hermes shell hook in place of the plugin; it cannot fold output]' \
      '1:argument:(hermes claude codex gemini copilot opencode)'
    ;;
  uninstall)
    _arguments -S \
      '--purge[also delete the command output that was saved for any agent]' \
      '--dry-run[print the changes as a diff, and write nothing]' \
      '--profile=[use this Hermes profile (default\: the one in HERMES_HOME)]:NAME:_default' \
      '1:argument:(hermes claude codex gemini copilot opencode)'
    ;;
  doctor)
    _arguments -S \
      '--profile=[check only this Hermes profile]:NAME:_default' \
      '--json[print one JSON object for each agent or profile]'
    ;;
  savings)
    _arguments -S \
      '--json[print one JSON object]'
    ;;
  explain)
    _arguments -S \
      '--agent=[answer for this agent (default\: the one that has the hook)]:AGENT:_default' \
      '--profile=[use this Hermes profile (default\: the one in HERMES_HOME)]:NAME:_default' \
      '--backend=[assume this Hermes backend, such as docker or ssh\:NAME]:NAME:_default'
    ;;
  artifacts)
    _arguments -S \
      '--json[list\: print one JSON object for each artifact]' \
      '--lines=[show\: print only the lines A\:B, A\:, \:B or N]:RANGE:_default' \
      '--grep=[show\: print only the lines that match this regular expression, numbered]:PATTERN:_default' \
      '--older-than=[prune\: use this age limit, such as 12h or 3d]:AGE:_default' \
      '--all[prune\: remove every artifact]' \
      '1:argument:(list show prune)'
    ;;
  approve)
    _arguments -S \
      '--list[print the approvals]' \
      '--revoke[remove the approval of DESTINATION]'
    ;;
  hermes)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
  claude)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
  codex)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
  gemini)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
  copilot)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
  opencode)
    _arguments -S \
      '--policy=[which commands rtk may rewrite\: faithful (git status), standard (most) or conservative (none)]:NAME:_default' \
      '--budgets[also cut long output, and save the full text to disk]' \
      '--publish-guard[block commands that publish code or images without your approval]'
    ;;
esac
