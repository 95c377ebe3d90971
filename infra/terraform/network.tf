data "aws_subnet" "private" {
  id = var.subnet_id
}

resource "aws_security_group" "cluster" {
  name   = var.name
  vpc_id = data.aws_subnet.private.vpc_id

  ingress {
    description = "Ray, among the nodes"
    self        = true
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
  }
  ingress {
    description = "SSH, which also carries the dashboard"
    cidr_blocks = [var.ssh_from]
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
  }
  egress {
    description = "Ray, among the nodes"
    self        = true
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
  }
  egress {
    description = "S3, ECR, EC2 and the model hub"
    cidr_blocks = ["0.0.0.0/0"]
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
  }
}
