# Needs KubeRay 1.6 or newer. Set the image, the bucket and the tracking server, then:
#   kubectl create secret generic hpo-storage --from-env-file=aws.env
#   kubectl apply -f rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hpo-paper
spec:
  entrypoint: python -m hpo run paper --data s3://my-bucket/faces --storage s3://my-bucket/studies
  backoffLimit: 3 # A retry gets a new cluster, and the study goes on from S3.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # Ray does not start without one. KubeRay makes it and gives it to every pod.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0"
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false" # It runs the driver.
        spec:
          containers:
            - name: ray-head
              image: registry.example.com/hecyclegan-hpo:0.4.1
              env:
                # The full name, since by default MLflow rejects a short one such as mlflow:5000.
                - name: MLFLOW_TRACKING_URI
                  value: http://mlflow.default.svc.cluster.local:5000
                # On a node with GPUs, the image's own value would show it other pods' cards.
                - name: NVIDIA_VISIBLE_DEVICES
                  value: void
              envFrom:
                - secretRef:
                    name: hpo-storage
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0 # The study asks for workers when its data is ready.
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/hecyclegan-hpo:0.4.1
                envFrom:
                  - secretRef:
                      name: hpo-storage
                resources:
                  requests: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
