locals {
  made    = toset(concat(["verdicts", "models"], var.uploads_bucket == null ? ["uploads"] : []))
  buckets = merge({ uploads = var.uploads_bucket }, { for use in local.made : use => "${var.name}-${use}" })
}

resource "aws_s3_bucket" "bucket" {
  for_each = local.made
  bucket   = local.buckets[each.key]
}

resource "aws_s3_bucket_public_access_block" "bucket" {
  for_each                = local.made
  bucket                  = aws_s3_bucket.bucket[each.key].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_server_side_encryption_configuration" "bucket" {
  for_each = local.made
  bucket   = aws_s3_bucket.bucket[each.key].id
  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = "AES256"
    }
  }
}

resource "aws_s3_bucket_policy" "only_tls" {
  for_each = local.made
  bucket   = aws_s3_bucket_public_access_block.bucket[each.key].bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = [aws_s3_bucket.bucket[each.key].arn, "${aws_s3_bucket.bucket[each.key].arn}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

# Training workers write here, so what they replace can be had back for a month.
resource "aws_s3_bucket_versioning" "models" {
  bucket = aws_s3_bucket.bucket["models"].id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "models" {
  bucket = aws_s3_bucket_versioning.models.bucket
  rule {
    id     = "old-versions"
    status = "Enabled"
    filter {}
    noncurrent_version_expiration {
      noncurrent_days = 30
    }
  }
}
