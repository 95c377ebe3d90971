# Screens one month's uploads.
apiVersion: v1
kind: ServiceAccount
metadata: {name: forgery-ray-screen, namespace: "${namespace}"}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: forgery-ray-screen, namespace: "${namespace}"}
spec:
  entrypoint: python jobs/screen.py s3://${uploads}/2027/01/ s3://${verdicts}/2027-01 --workers 64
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
