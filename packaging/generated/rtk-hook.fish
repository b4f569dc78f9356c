# Generated from cmd/rtk-hook by `make docs`. DO NOT EDIT.

complete -c rtk-hook -n 'not contains -- -- (commandline -opc)' -f

complete -c rtk-hook -n __fish_use_subcommand -a install -d 'Put the hook into an agent'\''s configuration'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -a 'hermes claude codex gemini copilot opencode'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l profile -r -d 'the Hermes profile (default: that of HERMES_HOME)'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l backends -r -d 'where Hermes may rewrite: backends and ssh:TARGET, with commas, or all'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l shell-hook -d 'use a Hermes shell hook in place of the plugin'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l skill -d 'add a skill on when to ask for raw output'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l dry-run -d 'print the changes as a diff, and write nothing'

complete -c rtk-hook -n __fish_use_subcommand -a uninstall -d 'Undo an install'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -a 'hermes claude codex gemini copilot opencode'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -l profile -r -d 'the Hermes profile (default: that of HERMES_HOME)'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -l dry-run -d 'print the changes as a diff, and write nothing'

complete -c rtk-hook -n __fish_use_subcommand -a doctor -d 'Check every agent, profile, image and container'
complete -c rtk-hook -n 'contains -- doctor (commandline -opc)[2]' -l profile -r -d 'check only this Hermes profile'
complete -c rtk-hook -n 'contains -- doctor (commandline -opc)[2]' -l json -d 'print one JSON object for each agent or profile'

complete -c rtk-hook -n __fish_use_subcommand -a savings -d 'Show what rtk reports as saved, here and in Hermes'\''s containers'
complete -c rtk-hook -n 'contains -- savings (commandline -opc)[2]' -l json -d 'print one JSON object'

complete -c rtk-hook -n __fish_use_subcommand -a explain -d 'Show each step of the decision on a command'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l agent -r -d 'the agent, as install names it (default: hermes)'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l profile -r -d 'the Hermes profile (default: that of HERMES_HOME)'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l backend -r -d 'assume this backend, or ssh:TARGET'

complete -c rtk-hook -n __fish_use_subcommand -a guard -d 'Run a command with bounded output'

complete -c rtk-hook -n __fish_use_subcommand -a artifacts -d 'List, read or remove the saved outputs'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -a 'list show prune'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l json -d 'list: print one JSON object for each artifact'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l lines -r -d 'show: only the lines A:B, A:, :B or N'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l grep -r -d 'show: only the lines that match this regular expression, numbered'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l older-than -r -d 'prune: use this age limit, such as 12h or 3d'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l all -d 'prune: remove every artifact'

complete -c rtk-hook -n __fish_use_subcommand -a approve -d 'Approve one image for one public tag'
complete -c rtk-hook -n 'contains -- approve (commandline -opc)[2]' -l list -d 'print the approvals'
complete -c rtk-hook -n 'contains -- approve (commandline -opc)[2]' -l revoke -d 'remove the approval of DESTINATION'

complete -c rtk-hook -n __fish_use_subcommand -a hermes -d 'Answer a hook call of Hermes'
complete -c rtk-hook -n 'contains -- hermes (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- hermes (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a claude -d 'Answer a hook call of Claude Code'
complete -c rtk-hook -n 'contains -- claude (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- claude (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a codex -d 'Answer a hook call of Codex'
complete -c rtk-hook -n 'contains -- codex (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- codex (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a gemini -d 'Answer a hook call of Gemini CLI'
complete -c rtk-hook -n 'contains -- gemini (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- gemini (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a copilot -d 'Answer a hook call of Copilot CLI'
complete -c rtk-hook -n 'contains -- copilot (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- copilot (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a opencode -d 'Answer a hook call of OpenCode'
complete -c rtk-hook -n 'contains -- opencode (commandline -opc)[2]' -l publish-guard -d 'keep the publish guard on, and block if the hook cannot answer'
complete -c rtk-hook -n 'contains -- opencode (commandline -opc)[2]' -l budgets -d 'turn the output budgets on, as they are for Codex'

complete -c rtk-hook -n __fish_use_subcommand -a version -d 'Print the version'

complete -c rtk-hook -n __fish_use_subcommand -a help -d 'Describe a command'
