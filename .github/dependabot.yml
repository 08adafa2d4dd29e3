version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule:
      interval: weekly
    # A malicious release is usually withdrawn within days. Security updates do not wait.
    cooldown:
      default-days: 7
    groups:
      # These have to move together.
      kubernetes:
        patterns: ["kube*", k8s-openapi]
      compatible:
        update-types: [minor, patch]
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    cooldown:
      default-days: 7
    groups:
      actions:
        patterns: ["*"]
