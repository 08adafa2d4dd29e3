apiVersion: compliance.miloapis.com/v1alpha1
kind: Vendor
metadata:
  name: example-mail
spec:
  displayName: Example Mail
  legalEntity: Example Mail GmbH
  countryOfIncorporation: DE
  website: https://mail.example
  complianceProfile:
    phase: Active
    purpose: Sends sign-in and billing email.
    dataCategories: [identity, billing]
    processingRegions: [EU]
    transferMechanism: SCCs
    effectiveDate: "2026-01-01T00:00:00Z"
    # These three are never published.
    riskTier: Medium
    dpaReference: contracts/2026/example-mail.pdf
    dataSubjectTypes: [consumer]
