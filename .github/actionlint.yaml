paths:
  .github/workflows/*.yaml:
    ignore:
      # Newer than the pinned actionlint.
      - unexpected key "cache-mode"
