locals {
  machines = toset(["head", "worker"])
  pods     = toset(var.eks_cluster == null ? [] : ["screen", "train"])
  roles    = setunion(local.machines, local.pods)
  access   = jsondecode(file("${path.module}/policies/roles.json"))
  grants = merge([
    for role in local.roles : {
      for use, level in local.access[role] : "${role}-${use}" => { role = role, use = use, level = level }
    }
  ]...)
}

resource "aws_iam_role" "role" {
  for_each = local.roles
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Principal = { Service = contains(local.pods, each.key) ? "pods.eks.amazonaws.com" : "ec2.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy" "bucket" {
  for_each = local.grants
  name     = "${each.value.level}-${each.value.use}"
  role     = aws_iam_role.role[each.value.role].id
  policy   = templatefile("${path.module}/policies/${each.value.level}.json", { bucket = local.buckets[each.value.use] })
}

resource "aws_iam_instance_profile" "machine" {
  for_each = local.machines
  name     = "${var.name}-${each.key}"
  role     = aws_iam_role.role[each.key].name
}

resource "aws_iam_role_policy" "pull_images" {
  for_each = local.machines
  name     = "pull-images"
  role     = aws_iam_role.role[each.key].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "ecr:GetAuthorizationToken", Resource = "*" },
      {
        Effect   = "Allow"
        Action   = ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", "ecr:BatchCheckLayerAvailability"]
        Resource = aws_ecr_repository.images.arn
      },
    ]
  })
}

# The head may start and end this cluster's workers, and no other machine.
resource "aws_iam_role_policy" "autoscale" {
  name = "autoscale"
  role = aws_iam_role.role["head"].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect   = "Allow"
        Action   = ["ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeImages"]
        Resource = "*"
      },
      {
        Effect    = "Allow"
        Action    = "ec2:RunInstances"
        Resource  = "arn:aws:ec2:${var.region}:*:instance/*"
        Condition = { StringEquals = { "aws:RequestTag/ray-cluster-name" = var.name } }
      },
      {
        Effect = "Allow"
        Action = "ec2:RunInstances"
        Resource = concat(
          [data.aws_subnet.private.arn, aws_security_group.cluster.arn, "arn:aws:ec2:${var.region}::image/*"],
          [for kind in ["volume", "network-interface", "key-pair", "spot-instances-request"] : "arn:aws:ec2:${var.region}:*:${kind}/*"],
        )
      },
      {
        Effect    = "Allow"
        Action    = "ec2:CreateTags"
        Resource  = "*"
        Condition = { StringEquals = { "ec2:CreateAction" = "RunInstances" } }
      },
      {
        Effect    = "Allow"
        Action    = ["ec2:CreateTags", "ec2:TerminateInstances"]
        Resource  = "*"
        Condition = { StringEquals = { "aws:ResourceTag/ray-cluster-name" = var.name } }
      },
      { Effect = "Allow", Action = "iam:PassRole", Resource = aws_iam_role.role["worker"].arn },
      {
        Effect    = "Allow"
        Action    = "iam:CreateServiceLinkedRole"
        Resource  = "*"
        Condition = { StringEquals = { "iam:AWSServiceName" = "spot.amazonaws.com" } }
      },
    ]
  })
}

resource "aws_eks_pod_identity_association" "pod" {
  for_each        = local.pods
  cluster_name    = var.eks_cluster
  namespace       = var.namespace
  service_account = "forgery-ray-${each.key}"
  role_arn        = aws_iam_role.role[each.key].arn
}
