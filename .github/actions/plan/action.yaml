name: kubectl gitops plan
description: Comments on a pull request with who gains and loses access, and keeps that comment up to date.
inputs:
  filename:
    description: The manifests, one file or folder on each line
  each:
    description: Plan every folder that matches as a cluster of its own, one pattern on each line
  values:
    description: The chart's values, one file on each line
  exclude:
    description: Paths to leave out, one pattern on each line
  fail-on:
    description: new-admin or new-access
  base-ref:
    description: The revision to compare with. The default is the pull request's base.
  base:
    description: Other paths to compare with, one on each line
  namespace:
    description: The namespace of objects that name none
  cluster-name:
    description: The EKS cluster whose access entries count
  operator-namespace:
    description: The operator's namespace
  kubeconfig:
    description: Compare with this cluster, and not with the pull request's base
  context:
    description: The same, for a context of the runner's kubeconfig
  prune:
    description: With a cluster, count its objects that the files lack as deleted
    default: "false"
  name:
    description: Tells the comments apart, if one job has several plans
  version:
    description: The plugin's version. The default is that of this action.
  checksum:
    description: The SHA-256 that the plugin's archive must have, beside the one that its release lists
  repository:
    description: Where the plugin is released. The default is this action's repository.
  token:
    description: Reads the release, and writes the comment
    default: ${{ github.token }}
outputs:
  status:
    description: 0 for no change, 1 for changes, and 2 for an error, a new refusal or fail-on
    value: ${{ steps.plan.outputs.status }}
runs:
  using: composite
  steps:
    # Inputs reach the script only as variables, so no shell ever parses one.
    - id: plan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        INPUTS: ${{ toJSON(inputs) }}
        MATRIX: ${{ toJSON(matrix) }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
