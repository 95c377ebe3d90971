# For `ray up`. Terraform fills in the values in braces: see docs/deploying.md.
cluster_name: ${name}
auth_mode: token
max_workers: 40
upscaling_speed: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: ${region}
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: forgery-ray
  image: ${repository}:0.1.0-cpu
  run_options: ["--ulimit nofile=65536:65536", "--env AWS_DEFAULT_REGION=${region}"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # It lists, commits and reports. The work goes to the workers.
    node_config:
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: "${name}-head"}
      <<: &machine
        ImageId: ${ami}
        SubnetIds: ["${subnet}"]
        SecurityGroupIds: ["${security_group}"]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1} # With fewer CPUs, the GPU waits for decoding.
    docker:
      worker_image: ${repository}:0.1.0-cuda
    node_config:
      InstanceType: g6.4xlarge
      IamInstanceProfile: {Name: "${name}-worker"}
      <<: *machine
  cpu:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 16}
    node_config:
      InstanceType: m7a.4xlarge # It has bf16 and 8-bit instructions, and 4 GB for each worker.
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: "${name}-worker"}
      <<: *machine

initialization_commands:
  - aws ecr get-login-password --region ${region} | docker login --username AWS --password-stdin ${registry}

# Everything is in the image. Ray's defaults for these would install a nightly build.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# `ray dashboard` reaches the dashboard and the job API through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
