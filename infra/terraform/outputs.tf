locals {
  values = merge(local.buckets, {
    name           = var.name
    region         = var.region
    namespace      = var.namespace
    subnet         = var.subnet_id
    security_group = aws_security_group.cluster.id
    ami            = var.ami
    repository     = aws_ecr_repository.images.repository_url
    registry       = split("/", aws_ecr_repository.images.repository_url)[0]
  })
}

output "repository" {
  value = local.values.repository
}

output "cluster_yaml" {
  value = templatefile("${path.module}/../../cluster.yaml", local.values)
}

output "screen_yaml" {
  value = templatefile("${path.module}/../kuberay/screen.yaml", local.values)
}

output "train_yaml" {
  value = templatefile("${path.module}/../kuberay/train.yaml", local.values)
}

output "nightly_yaml" {
  value = templatefile("${path.module}/../kuberay/nightly.yaml", local.values)
}
