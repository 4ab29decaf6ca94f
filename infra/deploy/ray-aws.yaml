# Set the image and the instance profile, which needs access to the study's bucket. Then:
#   ray up ray-aws.yaml
#   ray dashboard ray-aws.yaml    (forwards the job server to http://127.0.0.1:8265)
cluster_name: hecyclegan-hpo
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/hecyclegan-hpo:0.1.0
  container_name: hpo

head_node_type: head
available_node_types:
  head: # On demand, since it runs the driver.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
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
      IamInstanceProfile: {Name: my-s3-profile}
      BlockDeviceMappings: *disk

setup_commands: []
head_setup_commands: []
