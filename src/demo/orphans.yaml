apiVersion: v1
kind: Namespace
metadata: {name: pr-12}
---
apiVersion: v1
kind: Namespace
metadata:
  name: pr-14
  annotations: {wavedeck.dev/created-by: preview-14}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: pr-14}
spec:
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: flags
  namespace: shop
  annotations: {argocd.argoproj.io/tracking-id: "experiments:/ConfigMap:shop/flags"}
---
apiVersion: v1
kind: Namespace
metadata: {name: pr-9}
---
apiVersion: storage.example.com/v1
kind: Bucket
metadata:
  name: uploads
  namespace: pr-9
  finalizers: [storage.example.com/empty-bucket]
  annotations: {sim.wavedeck.dev/fault: stuck-finalizer}
---
apiVersion: v1
kind: Namespace
metadata: {name: billing}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: invoices
  namespace: billing
  labels: {app.kubernetes.io/managed-by: Helm}
spec:
  replicas: 2
  selector:
    matchLabels: {app: invoices}
  template:
    metadata:
      labels: {app: invoices}
      annotations: {sim.wavedeck.dev/last-line: 'FATAL: password authentication failed for user "invoices"'}
    spec:
      containers:
        - {name: app, image: "invoices:4.2-crashing"}
        - {name: proxy, image: "proxy:1.9"}
