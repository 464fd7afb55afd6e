apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
data: {application.resourceTrackingMethod: annotation}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: argocd-application-controller, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
spec:
  template:
    spec:
      containers: [{name: controller, image: "argocd:3.1"}]
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: finance, namespace: argocd}
spec:
  destinations: [{namespace: wallet}, {name: eu-1, namespace: billing}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: wallet, namespace: argocd}
spec:
  project: finance
  source: {repoURL: "https://git.example.com/finance.git", path: wallet}
  destination: {server: "https://kubernetes.default.svc", namespace: wallet}
  syncPolicy:
    automated: {prune: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: invoices, namespace: argocd}
spec:
  project: finance
  source: {repoURL: "https://git.example.com/finance.git", path: invoices}
  destination: {name: eu-1, namespace: billing}
  syncPolicy:
    automated: {prune: true}
