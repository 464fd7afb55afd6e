apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {currency: EUR}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: invoices}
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
        - name: app
          image: "invoices:4.1"
          readinessProbe: {httpGet: {port: 8080}}
        - {name: proxy, image: "proxy:1.9"}
