resource "aws_glue_catalog_database" "moderation" {
  name = replace(var.name, "-", "_")
}

# One run for each month, at s3://VERDICTS/2027-01. A new month needs no crawler.
resource "aws_glue_catalog_table" "verdicts" {
  name          = "verdicts"
  database_name = aws_glue_catalog_database.moderation.name
  table_type    = "EXTERNAL_TABLE"
  parameters = {
    "classification"                 = "parquet"
    "projection.enabled"             = "true"
    "projection.month.type"          = "date"
    "projection.month.format"        = "yyyy-MM"
    "projection.month.range"         = "2026-01,NOW"
    "projection.month.interval"      = "1"
    "projection.month.interval.unit" = "MONTHS"
    "storage.location.template"      = "s3://${local.buckets.verdicts}/$${month}/verdicts/"
  }

  partition_keys {
    name = "month"
    type = "string"
  }

  storage_descriptor {
    location      = "s3://${local.buckets.verdicts}/"
    input_format  = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
    output_format = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
    ser_de_info {
      serialization_library = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
    }
    dynamic "columns" {
      for_each = yamldecode(file("${path.module}/columns.yaml"))
      content {
        name = columns.value[0]
        type = columns.value[1]
      }
    }
  }
}
