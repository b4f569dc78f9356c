# Generated from cmd/rtk-hook by `make docs`. DO NOT EDIT.

_rtk-hook() {
  local word=${COMP_WORDS[COMP_CWORD]} earlier flags= valued= choices=
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    COMPREPLY=($(compgen -W 'install uninstall doctor savings explain guard artifacts approve hermes claude codex gemini copilot opencode version help ' -- "$word"))
    return
  fi
  for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $earlier != -- ]] || return 0
  done
  case ${COMP_WORDS[1]} in
    install)
      flags='--policy --budgets --publish-guard --skill --print --dry-run --profile --backends --shell-hook '
      valued='--policy --profile --backends '
      choices='hermes claude codex gemini copilot opencode'
      ;;
    uninstall)
      flags='--purge --dry-run --profile '
      valued='--profile '
      choices='hermes claude codex gemini copilot opencode'
      ;;
    doctor)
      flags='--profile --json '
      valued='--profile '
      choices=''
      ;;
    savings)
      flags='--json '
      valued=''
      choices=''
      ;;
    explain)
      flags='--agent --profile --backend '
      valued='--agent --profile --backend '
      choices=''
      ;;
    artifacts)
      flags='--json --lines --grep --older-than --all '
      valued='--lines --grep --older-than '
      choices='list show prune'
      ;;
    approve)
      flags='--list --revoke '
      valued=''
      choices=''
      ;;
    hermes)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
    claude)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
    codex)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
    gemini)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
    copilot)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
    opencode)
      flags='--policy --budgets --publish-guard '
      valued='--policy '
      choices=''
      ;;
  esac
  if [[ " $valued" == *" ${COMP_WORDS[COMP_CWORD-1]} "* ]]; then
    return
  elif [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$flags --help" -- "$word"))
  else
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
  fi
}

complete -o default -F _rtk-hook rtk-hook
