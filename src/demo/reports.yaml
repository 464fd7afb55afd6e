apiVersion: v1
kind: ConfigMap
metadata:
  name: queries
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
data:
  daily: select 1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    metadata:
      annotations: {sim.wavedeck.dev/last-line: "ERROR: could not obtain a lock on the table reports; try again"}
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "migrate:7-flaky"}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  replicas: 1
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      containers: [{name: reports, image: "reports:7.0"}]
