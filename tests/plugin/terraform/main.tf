# What ci/terraform-samples plans, over the state in applied.json. Nothing is ever applied.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "CONFIDENTIAL-access-key"
  secret_key                  = "CONFIDENTIAL-secret-key"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

locals {
  role   = "arn:aws:iam::111122223333:role"
  policy = "arn:aws:eks::aws:cluster-access-policy"
}

# It is in the state, and gains a policy.
resource "aws_eks_access_entry" "dev" {
  cluster_name      = "prod"
  principal_arn     = "${local.role}/teams/dev"
  user_name         = "dev:{{SessionName}}"
  kubernetes_groups = ["developers"]
}

resource "aws_eks_access_policy_association" "dev" {
  cluster_name  = "prod"
  principal_arn = aws_eks_access_entry.dev.principal_arn
  policy_arn    = "${local.policy}/AmazonEKSEditPolicy"
  access_scope {
    type       = "namespace"
    namespaces = ["dev-*"]
  }
}

# The ARN of a new role is not known yet.
resource "aws_iam_role" "ci" {
  name               = "ci"
  description        = "CONFIDENTIAL description"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [] })
}

resource "aws_eks_access_entry" "ci" {
  cluster_name      = "prod"
  principal_arn     = aws_iam_role.ci.arn
  user_name         = "ci"
  kubernetes_groups = ["deployers", aws_iam_role.ci.unique_id]
}

resource "aws_eks_access_policy_association" "ci" {
  cluster_name  = "prod"
  principal_arn = aws_iam_role.ci.arn
  policy_arn    = "${local.policy}/AmazonEKSClusterAdminPolicy"
  access_scope {
    type = "cluster"
  }
}

module "team" {
  source   = "./team"
  for_each = toset(["auditors"])
  arn      = "${local.role}/${each.key}"
}
