name: kernfit
description: Check that a GPU build runs on the fleet, has its targets, and has lost no GPU. Needs no GPU.

inputs:
  paths:
    description: Wheels, libraries, folders or images, one on each line; * is expanded.
    required: true
  gpus:
    description: GPUs, separated by commas or lines. Left out, the fleet of kernfit.toml.
  driver:
    description: The NVIDIA driver of those GPUs.
  expect:
    description: The targets that the build should have. Left out, those of kernfit.toml.
  baseline:
    description: The last release, or its saved inventory, to compare the one path with.
  config:
    description: The configuration file. Left out, the nearest one.
  strict:
    description: Whether warnings fail the step.
    default: "false"

runs:
  using: composite
  steps:
    - id: released
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-install" released
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
    - id: cache
      if: steps.released.outputs.cache-key
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kernfit
        key: ${{ steps.released.outputs.cache-key }}
    - if: steps.released.outputs.cache-key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-install" build
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action"
      env:
        PATHS: ${{ inputs.paths }}
        GPUS: ${{ inputs.gpus }}
        DRIVER: ${{ inputs.driver }}
        EXPECT: ${{ inputs.expect }}
        BASELINE: ${{ inputs.baseline }}
        CONFIG: ${{ inputs.config }}
        STRICT: ${{ inputs.strict }}
