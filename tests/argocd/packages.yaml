reused:
  - &repository {argocd.argoproj.io/secret-type: repository}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: chart, labels: *repository}, stringData: {type: oci, url: "oci://@REGISTRY@/charts/web", insecureOCIForceHttp: "true"}}
  - {apiVersion: v1, kind: Secret, metadata: {name: files, labels: *repository}, stringData: {type: oci, url: "oci://@REGISTRY@/manifests", insecureOCIForceHttp: "true"}}
cases:
  chart: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: 1.0.0}}
  chart-from-another-port: {source: {repoURL: "@OTHER_CHARTS@", path: null, chart: web, targetRevision: 1.0.0}}
  chart-range: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: "1.*"}}
  chart-any: {source: {repoURL: "@CHARTS@/", path: null, chart: web, targetRevision: "*"}}
  chart-pre-release: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: ">=1.0.0-0"}}
  chart-unknown-version: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: 9.0.0}, outcome: both-fail}
  chart-own-values: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: 1.0.0, helm: {valueFiles: [blue.yaml]}}}
  chart-revision-variable: {source: {repoURL: "@CHARTS@", path: null, chart: web, targetRevision: "1.*", helm: {parameters: [{name: colour, value: $ARGOCD_APP_REVISION}]}}}
  chart-values-from-git:
    files: {red.yaml: {colour: red}}
    sources: [{repoURL: "@CHARTS@", chart: web, targetRevision: 1.2.0, helm: {valueFiles: [$git/red.yaml]}}, {repoURL: "@REPO@", ref: git}]
  chart-as-a-dependency:
    files:
      app/Chart.yaml: {apiVersion: v2, name: umbrella, version: 1.0.0, dependencies: [{name: web, version: "~1.0", repository: "@CHARTS@"}]}
      app/values.yaml: {web: {colour: green}}
  oci-chart: {source: {repoURL: "oci://@REGISTRY@/charts/web", path: ., targetRevision: 1.0.0}}
  oci-chart-with-values: {source: {repoURL: "oci://@REGISTRY@/charts/web", path: ., targetRevision: 1.2.0, helm: {valueFiles: [blue.yaml]}}}
  oci-chart-range: {source: {repoURL: "oci://@REGISTRY@/charts/web", path: ., targetRevision: "1.*"}}
  oci-chart-by-name: {source: {repoURL: "oci://@REGISTRY@/charts/web", path: null, chart: web, targetRevision: 1.0.0}}
  oci-files: {source: {repoURL: "oci://@REGISTRY@/manifests", path: ., targetRevision: 1.2.0}}
  oci-files-by-digest: {source: {repoURL: "oci://@REGISTRY@/manifests", path: ., targetRevision: "@DIGEST@"}}
  oci-files-range: {source: {repoURL: "oci://@REGISTRY@/manifests", path: ., targetRevision: "^1.0.0"}}
  oci-kustomization: {source: {repoURL: "oci://@REGISTRY@/manifests", path: base, targetRevision: 1.0.0, kustomize: {namePrefix: x-}}}
  oci-unknown-tag: {source: {repoURL: "oci://@REGISTRY@/manifests", path: ., targetRevision: nowhere}, outcome: both-fail}
