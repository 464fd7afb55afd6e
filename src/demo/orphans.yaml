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
