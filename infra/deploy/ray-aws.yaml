# Set the image with its registry, the ImageId and the two instance profiles (docs/deploy.md). Then:
#   ray up ray-aws.yaml
#   ray dashboard ray-aws.yaml    (forwards the job server to http://127.0.0.1:8265)
cluster_name: hecyclegan-hpo
max_workers: 4
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false # Or `ray down` would keep the disks, with their copies of the faces.

auth:
  ssh_user: ubuntu

docker:
  image: 111122223333.dkr.ecr.us-east-1.amazonaws.com/hecyclegan-hpo:0.4.1
  container_name: hpo

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1 |
    docker login --username AWS --password-stdin 111122223333.dkr.ecr.us-east-1.amazonaws.com

head_node_type: head
available_node_types:
  head: # On demand, since it runs the driver.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # It needs Docker and NVIDIA's driver 580 or newer. Ray's own choice is Ubuntu 18.04.
      ImageId: &machine-image ami-00000000000000000
      # Ray's own role for a head lacks iam:PassRole, and so could start no worker with a role.
      IamInstanceProfile: {Name: hpo-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *machine-image
      IamInstanceProfile: {Name: hpo-worker}
      BlockDeviceMappings: *disk

setup_commands: []
head_setup_commands: []

# As Ray's defaults, but the job server listens only where `ray dashboard` reaches it.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
