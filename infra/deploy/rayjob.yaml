# Set the image, the bucket and the tracking server, then:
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
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: ray-head
              image: registry.example.com/hecyclegan-hpo:0.1.0
              env:
                - name: MLFLOW_TRACKING_URI
                  value: http://mlflow:5000
              envFrom:
                - secretRef:
                    name: hpo-storage
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/hecyclegan-hpo:0.1.0
                envFrom:
                  - secretRef:
                      name: hpo-storage
                resources:
                  requests: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
