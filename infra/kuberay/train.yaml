# Trains on four nodes with one GPU each.
apiVersion: v1
kind: ServiceAccount
metadata: {name: forgery-ray-train, namespace: "${namespace}"}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: forgery-ray-train, namespace: "${namespace}"}
spec:
  entrypoint: >-
    python jobs/train.py s3://${uploads}/train.csv s3://${models}/v2
    --detector splice --device gpu --workers 4 --min-workers 2
  backoffLimit: 3 # A retry gets a new cluster, and resumes from what is in the output.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          serviceAccountName: forgery-ray-train
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: ray-head
              image: ${repository}:0.1.0-cpu
              env: &variables [{name: AWS_DEFAULT_REGION, value: "${region}"}]
              resources:
                limits: {cpu: "4", memory: 12Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: forgery-ray-train
            securityContext: *user
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: ray-worker
                image: ${repository}:0.1.0-cuda
                env: *variables
                resources:
                  limits: {cpu: "14", memory: 48Gi, nvidia.com/gpu: "1"}
