variable "name" {
  description = "Starts the name of everything that is made. Buckets' names must be unique across AWS."
  type        = string
  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,40}$", var.name))
    error_message = "Use 3 to 41 lower-case letters, digits and hyphens."
  }
}

variable "region" {
  type = string
}

variable "subnet_id" {
  description = "A private subnet that can reach S3, ECR and EC2."
  type        = string
}

variable "ami" {
  description = "An Ubuntu image with Docker, the NVIDIA runtime and the AWS command."
  type        = string
}

variable "ssh_from" {
  description = "The address range from which you run `ray up`."
  type        = string
  validation {
    condition     = can(cidrhost(var.ssh_from, 0)) && !endswith(var.ssh_from, "/0")
    error_message = "Give a range such as 10.0.0.0/16, and not the whole internet."
  }
}

variable "uploads_bucket" {
  description = "Your own bucket of images, which is only read. Without it, an empty one is made."
  type        = string
  default     = null
}

variable "eks_cluster" {
  description = "For KubeRay: the cluster whose service accounts get the screen and train roles."
  type        = string
  default     = null
}

variable "namespace" {
  type    = string
  default = "default"
}
