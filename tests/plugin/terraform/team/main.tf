terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "arn" {
  type = string
}

# It leaves its username and groups to EKS.
resource "aws_eks_access_entry" "this" {
  cluster_name  = "prod"
  principal_arn = var.arn
}

resource "aws_eks_access_policy_association" "this" {
  cluster_name  = "prod"
  principal_arn = var.arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type = "cluster"
  }
}
