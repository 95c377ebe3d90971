mock_provider "aws" {
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/example" }
  }
  mock_resource "aws_ecr_repository" {
    defaults = { repository_url = "registry.example/acme" }
  }
}

variables {
  name           = "acme"
  region         = "eu-west-1"
  subnet_id      = "subnet-1"
  ami            = "ami-1"
  ssh_from       = "10.0.0.0/16"
  uploads_bucket = "acme-photos"
  eks_cluster    = "acme"
}

run "with_your_own_uploads" {
  assert {
    condition     = keys(aws_s3_bucket.bucket) == ["models", "verdicts"]
    error_message = "The user's own bucket must be left alone."
  }
  assert {
    condition     = strcontains(aws_iam_role_policy.bucket["worker-uploads"].policy, ":::acme-photos/*")
    error_message = "Workers must read the user's bucket."
  }
  assert {
    condition     = yamldecode(output.cluster_yaml).docker.image == "registry.example/acme:0.1.0-cpu"
    error_message = "cluster.yaml must name the repository that is made here."
  }
}

run "ssh_from_everywhere" {
  command = plan
  variables {
    ssh_from = "0.0.0.0/0"
  }
  expect_failures = [var.ssh_from]
}
