operator:
  debug: true
  logLevel: info,gitops_operator=debug
# A breakpoint inside these times does not end the laptop's leadership.
leaderElection:
  leaseDuration: 3m
  renewDeadline: 2m
