# Generated from cmd/rtk-hook by `make docs`. DO NOT EDIT.

complete -c rtk-hook -n 'not contains -- -- (commandline -opc)' -f

complete -c rtk-hook -n __fish_use_subcommand -a install -d 'Add the hook to an agent'\''s settings'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -a 'hermes claude codex gemini copilot opencode'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l skill -d 'add a skill that tells the model how to get a command'\''s full output'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l print -d 'print the settings to add by hand, and write nothing'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l dry-run -d 'print the changes as a diff, and write nothing'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l profile -r -d 'use this Hermes profile (default: the one in HERMES_HOME)'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l backends -r -d 'let Hermes rewrite commands on these backends, such as local,docker,ssh:NAME, or all'
complete -c rtk-hook -n 'contains -- install (commandline -opc)[2]' -l shell-hook -d 'use a Hermes shell hook in place of the plugin; it cannot fold output'

complete -c rtk-hook -n __fish_use_subcommand -a uninstall -d 'Remove the hook from an agent'\''s settings'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -a 'hermes claude codex gemini copilot opencode'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -l purge -d 'also delete the command output that was saved for any agent'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -l dry-run -d 'print the changes as a diff, and write nothing'
complete -c rtk-hook -n 'contains -- uninstall (commandline -opc)[2]' -l profile -r -d 'use this Hermes profile (default: the one in HERMES_HOME)'

complete -c rtk-hook -n __fish_use_subcommand -a doctor -d 'Check that the hook works in each agent'
complete -c rtk-hook -n 'contains -- doctor (commandline -opc)[2]' -l profile -r -d 'check only this Hermes profile'
complete -c rtk-hook -n 'contains -- doctor (commandline -opc)[2]' -l json -d 'print one JSON object for each agent or profile'

complete -c rtk-hook -n __fish_use_subcommand -a savings -d 'Show the tokens that rtk has saved, here and in Hermes'\''s containers'
complete -c rtk-hook -n 'contains -- savings (commandline -opc)[2]' -l json -d 'print one JSON object'

complete -c rtk-hook -n __fish_use_subcommand -a explain -d 'Show why a command would or would not be rewritten'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l agent -r -d 'answer for this agent (default: the one that has the hook)'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l profile -r -d 'use this Hermes profile (default: the one in HERMES_HOME)'
complete -c rtk-hook -n 'contains -- explain (commandline -opc)[2]' -l backend -r -d 'assume this Hermes backend, such as docker or ssh:NAME'

complete -c rtk-hook -n __fish_use_subcommand -a guard -d 'Run a command and limit its output'

complete -c rtk-hook -n __fish_use_subcommand -a artifacts -d 'List, read or remove saved command output'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -a 'list show prune'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l json -d 'list: print one JSON object for each artifact'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l lines -r -d 'show: print only the lines A:B, A:, :B or N'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l grep -r -d 'show: print only the lines that match this regular expression, numbered'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l older-than -r -d 'prune: use this age limit, such as 12h or 3d'
complete -c rtk-hook -n 'contains -- artifacts (commandline -opc)[2]' -l all -d 'prune: remove every artifact'

complete -c rtk-hook -n __fish_use_subcommand -a approve -d 'Approve an agent'\''s push of one image to one public tag'
complete -c rtk-hook -n 'contains -- approve (commandline -opc)[2]' -l list -d 'print the approvals'
complete -c rtk-hook -n 'contains -- approve (commandline -opc)[2]' -l revoke -d 'remove the approval of DESTINATION'

complete -c rtk-hook -n __fish_use_subcommand -a hermes -d 'Answer Hermes (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- hermes (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- hermes (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- hermes (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a claude -d 'Answer Claude Code (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- claude (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- claude (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- claude (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a codex -d 'Answer Codex (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- codex (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- codex (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- codex (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a gemini -d 'Answer Gemini CLI (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- gemini (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- gemini (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- gemini (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a copilot -d 'Answer Copilot CLI (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- copilot (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- copilot (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- copilot (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a opencode -d 'Answer OpenCode (the agent runs this, not you)'
complete -c rtk-hook -n 'contains -- opencode (commandline -opc)[2]' -l policy -r -d 'which commands rtk may rewrite: faithful (git status), standard (most) or conservative (none)'
complete -c rtk-hook -n 'contains -- opencode (commandline -opc)[2]' -l budgets -d 'also cut long output, and save the full text to disk'
complete -c rtk-hook -n 'contains -- opencode (commandline -opc)[2]' -l publish-guard -d 'block commands that publish code or images without your approval'

complete -c rtk-hook -n __fish_use_subcommand -a version -d 'Print the version'

complete -c rtk-hook -n __fish_use_subcommand -a help -d 'Describe a command'
