# yaml-language-server: $schema=../docs/plan.schema.json
#
# Review the uncommitted changes from three angles at once, then merge the findings.
#   errand run -f examples/review.yaml
description: Review the uncommitted changes
agent: reviewer
access: read
tasks:
  - id: diff
    command: git diff HEAD

  - id: correctness
    needs: [diff]
    prompt: |
      Look for wrong results, races and unhandled errors in this change. Read the code around it.

      {steps.diff}

  - id: security
    needs: [diff]
    prompt: |
      Look for input that is trusted, secrets that leak and checks that are missing in this change.

      {steps.diff}

  - id: tests
    needs: [diff]
    prompt: |
      Say which behaviour in this change no test would catch the loss of.

      {steps.diff}

  - id: verdict
    needs: [correctness, security, tests]
    prompt: |
      Three reviewers read the uncommitted changes. Check each finding against the code, drop the
      false and the repeated ones, and list the rest, the worst first.

      Correctness:
      {steps.correctness}

      Security:
      {steps.security}

      Tests:
      {steps.tests}
