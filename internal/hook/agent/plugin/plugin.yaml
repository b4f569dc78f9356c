name: rtk-hook
version: "1"
description: Rewrites terminal commands with rtk, where that cannot break them.
provides_hooks:
  - pre_tool_call
  - transform_tool_result
