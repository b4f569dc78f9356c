#compdef rtk-hook
# Generated from cmd/rtk-hook by `make docs`. DO NOT EDIT.

if ((CURRENT == 2)); then
  local -a subcommands=(
    'install:Put the hook into an agent'\''s configuration'
    'uninstall:Undo an install'
    'doctor:Check every agent, profile, image and container'
    'savings:Show what rtk reports as saved, here and in Hermes'\''s containers'
    'explain:Show each step of the decision on a command'
    'guard:Run a command with bounded output'
    'artifacts:List, read or remove the saved outputs'
    'approve:Approve one image for one public tag'
    'hermes:Answer a hook call of Hermes'
    'claude:Answer a hook call of Claude Code'
    'codex:Answer a hook call of Codex'
    'gemini:Answer a hook call of Gemini CLI'
    'copilot:Answer a hook call of Copilot CLI'
    'opencode:Answer a hook call of OpenCode'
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
      '--profile=[the Hermes profile (default\: that of HERMES_HOME)]:NAME:_default' \
      '--backends=[where Hermes may rewrite\: backends and ssh\:TARGET, with commas, or all]:LIST:_default' \
      '--shell-hook[use a Hermes shell hook in place of the plugin]' \
      '--skill[add a skill on when to ask for raw output]' \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]' \
      '--dry-run[print the changes as a diff, and write nothing]' \
      '1:argument:(hermes claude codex gemini copilot opencode)'
    ;;
  uninstall)
    _arguments -S \
      '--profile=[the Hermes profile (default\: that of HERMES_HOME)]:NAME:_default' \
      '--dry-run[print the changes as a diff, and write nothing]' \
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
      '--agent=[the agent, as install names it (default\: hermes)]:AGENT:_default' \
      '--profile=[the Hermes profile (default\: that of HERMES_HOME)]:NAME:_default' \
      '--backend=[assume this backend, or ssh\:TARGET]:NAME:_default'
    ;;
  artifacts)
    _arguments -S \
      '--json[list\: print one JSON object for each artifact]' \
      '--lines=[show\: only the lines A\:B, A\:, \:B or N]:RANGE:_default' \
      '--grep=[show\: only the lines that match this regular expression, numbered]:PATTERN:_default' \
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
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
  claude)
    _arguments -S \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
  codex)
    _arguments -S \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
  gemini)
    _arguments -S \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
  copilot)
    _arguments -S \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
  opencode)
    _arguments -S \
      '--publish-guard[keep the publish guard on, and block if the hook cannot answer]' \
      '--budgets[turn the output budgets on, as they are for Codex]'
    ;;
esac
