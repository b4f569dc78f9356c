name: rtk-hook
version: "1"
description: Folds the progress lines of terminal output, and rewrites commands with rtk where that is safe.
provides_hooks:
  - pre_tool_call
  - transform_tool_result
