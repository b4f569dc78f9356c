name: rtk-inject
description: Add a verified rtk to a container image, with no Docker daemon and no Dockerfile
branding: {icon: layers, color: orange}

inputs:
  source:
    description: The base image, such as ghcr.io/team/app:1.0
    required: true
  destination:
    description: Where the result goes. The default is the source, with -rtk<version> after its tag.
  version:
    description: The rtk version. The default is rtk-inject's own.
  username:
    description: The login for the destination, and for a source in the same registry
  password:
    description: The password or token of username
  source-username:
    description: The login for a source in another registry
  source-password:
    description: The password or token of source-username
  hook:
    description: Agents to hook inside the image, such as claude,codex
  tools:
    description: A tools file of further pinned executables
  copy:
    description: Local files or folders, one SRC:DEST a line
  sbom:
    description: true adds an SPDX document of all that is added
  cache-ref:
    description: A repository, such as ghcr.io/team/app, in which jobs keep what they learn of layers
  args:
    description: Further arguments of `rtk-inject add`, one a line, such as --platform=linux/amd64
  binary:
    description: An installed rtk-inject. Without one, the action builds its own with the runner's Go.

outputs:
  reference:
    description: The result's name, without its digest
    value: ${{ steps.add.outputs.reference }}
  digest:
    description: The result's digest
    value: ${{ steps.add.outputs.digest }}
  status:
    description: created, updated, unchanged, or planned after --dry-run
    value: ${{ steps.add.outputs.status }}

runs:
  using: composite
  steps:
    # Inputs travel as variables, so that none is ever read as a script.
    - id: add
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh"'
      env:
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_DESTINATION: ${{ inputs.destination }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_USERNAME: ${{ inputs.username }}
        INPUT_PASSWORD: ${{ inputs.password }}
        INPUT_SOURCE_USERNAME: ${{ inputs.source-username }}
        INPUT_SOURCE_PASSWORD: ${{ inputs.source-password }}
        INPUT_HOOK: ${{ inputs.hook }}
        INPUT_TOOLS: ${{ inputs.tools }}
        INPUT_COPY: ${{ inputs.copy }}
        INPUT_SBOM: ${{ inputs.sbom }}
        INPUT_CACHE_REF: ${{ inputs.cache-ref }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary }}
