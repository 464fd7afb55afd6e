apiVersion: v1
kind: Namespace
metadata:
  name: search
  annotations:
    argocd.argoproj.io/sync-wave: "-5"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: synonyms
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
data:
  sofa: couch
---
apiVersion: v1
kind: Secret
metadata:
  name: api-key
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
stringData:
  password: demo-only
---
apiVersion: v1
kind: Service
metadata:
  name: index
spec:
  selector: {app: index}
  ports: [{port: 9200}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: index
spec:
  replicas: 2
  serviceName: index
  selector:
    matchLabels: {app: index}
  template:
    metadata:
      labels: {app: index}
    spec:
      containers: [{name: index, image: "indexer:8.2"}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: reindex, image: "indexer:8.2"}]
---
apiVersion: v1
kind: Service
metadata:
  name: api
  annotations:
    argocd.argoproj.io/sync-wave: "2"
spec:
  selector: {app: api}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations:
    argocd.argoproj.io/sync-wave: "2"
spec:
  replicas: 3
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers: [{name: api, image: "search-api:2.3"}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: search
  annotations:
    argocd.argoproj.io/sync-wave: "3"
spec:
  defaultBackend:
    service: {name: api, port: {number: 80}}
