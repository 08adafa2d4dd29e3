# A session's ARN never matches in aws-auth, so the webhook refuses this and names the role.
apiVersion: iamauthenticator.k8s.aws/v1alpha1
kind: IAMIdentityMapping
metadata:
  name: reader
spec:
  arn: arn:aws:sts::111122223333:assumed-role/Reader/session
  username: reader
