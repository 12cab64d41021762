variable "name" {
  description = "The stack's name, of under 45 characters"
  type        = string
  default     = "waypost"
}

variable "bucket_name" {
  description = "The bucket for manifests and releases. The stack makes it, unless ExistingBucket is true"
  type        = string
}

variable "code_bucket" {
  description = "A bucket of yours for the functions' zip, in the same region"
  type        = string
}

variable "distribution_arns" {
  description = "The CloudFront distributions that may call Waypost, each under a name of your choice"
  type        = map(string)
  default     = {}
}

variable "parameters" {
  description = "Any other parameters of the template, such as AlarmEmail"
  type        = map(string)
  default     = {}
}

variable "bundle" {
  description = "The folder that `make bundle` wrote. By default, dist in this checkout"
  type        = string
  default     = null
}

variable "tags" {
  description = "For the stack, which passes them on to its resources"
  type        = map(string)
  default     = {}
}
