model: example # kept
plugins:
  enabled:
    - rtk-hook
