# yaml-language-server: $schema=../docs/plan.schema.json
#
# Scout, plan, build and review the feature that FEATURE.md describes.
#   errand run -f examples/feature.yaml
description: Build the feature in FEATURE.md
budget_tokens: 5000000
chain:
  - id: scout
    agent: explorer
    category: quick
    prompt: |
      Read FEATURE.md. Find the code that the feature touches, the tests that cover it and the
      conventions that it must follow. Give paths and line numbers.

  - id: plan
    agent: planner
    prompt: |
      Plan the feature in FEATURE.md as small steps, each with its test. A scout reports:

      {previous}

  - id: build
    prompt: |
      Build the feature in FEATURE.md by this plan, and run the tests. Say where you left the plan, and why.

      {previous}

  - id: review
    agent: reviewer
    prompt: |
      Review the uncommitted changes against FEATURE.md. List real faults only, the worst first.

      The plan was:
      {steps.plan}

      The builder reports:
      {previous}
