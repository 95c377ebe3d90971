# Every night, screens what is new in the month that yesterday belongs to.
# KubeRay's operator needs its RayCronJob feature gate for this.
apiVersion: v1
kind: ServiceAccount
metadata: {name: forgery-ray-screen, namespace: "${namespace}"}
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: forgery-ray-nightly, namespace: "${namespace}"}
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    entrypoint: >-
      python jobs/screen.py s3://${uploads}/$(date -u -d yesterday +%Y/%m)/
      s3://${verdicts}/$(date -u -d yesterday +%Y-%m) --workers 64
    activeDeadlineSeconds: 72000
    backoffLimit: 3 # A retry gets a new cluster, and resumes from what is in the output.
    shutdownAfterJobFinishes: true
    rayClusterSpec:
      rayVersion: "2.61.0"
      authOptions: {mode: token}
      headGroupSpec:
        rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
        template:
          spec:
            serviceAccountName: forgery-ray-screen
            securityContext: &user {runAsNonRoot: true, runAsUser: 1000}
            containers:
              - name: ray-head
                image: ${repository}:0.1.0-cpu
                env: &variables [{name: AWS_DEFAULT_REGION, value: "${region}"}]
                resources:
                  limits: {cpu: "4", memory: 12Gi}
      workerGroupSpecs:
        - groupName: cpu
          replicas: 4
          minReplicas: 4
          maxReplicas: 4
          rayStartParams: {}
          template:
            spec:
              serviceAccountName: forgery-ray-screen
              securityContext: *user
              containers:
                - name: ray-worker
                  image: ${repository}:0.1.0-cpu
                  env: *variables
                  resources:
                    limits: {cpu: "16", memory: 48Gi}
