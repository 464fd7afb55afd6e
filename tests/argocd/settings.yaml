arguments: --kustomize-arg=--enable-alpha-plugins --kustomize-arg=--enable-exec
settings:
  application.resourceTrackingMethod: label
  application.instanceLabelKey: example.com/app
  kustomize.buildOptions: --enable-helm --load-restrictor LoadRestrictionsNone --enable-alpha-plugins --enable-exec
  jsonnet.enable: "False"
  helm.valuesFileSchemes: https
  resource.exclusions: '[{apiGroups: [""], kinds: [LimitRange]}, {apiGroups: [""], kinds: [ServiceAccount], clusters: ["https://elsewhere.*"]}]'
  resource.inclusions: '[{apiGroups: ["", apps, "coordination.*"]}]'
  resource.customizations.ignoreDifferences.apps_Deployment: "jsonPointers: [/spec/replicas]"
  resource.customizations.ignoreDifferences.ConfigMap: "jqPathExpressions: [.metadata.labels.size]"
  resource.customizations.ignoreDifferences.all: "managedFieldsManagers: [tuner]"
  resource.customizations: "Service: {ignoreDifferences: 'jsonPointers: [/spec/selector]'}"
# A Deployment would turn this parameter into that flag.
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cmd-params-cm}, data: {applicationsetcontroller.enable.new.git.file.globbing: "true"}}]
setController: --enable-new-git-file-globbing
reused:
  - &plugin
    app/kustomization.yaml: {generators: [generator.yaml]}
    app/generator.yaml: {apiVersion: example.com/v1, kind: Generator, metadata: {name: g, annotations: {config.kubernetes.io/function: "exec: {path: ../bin/generate}"}}}
    bin/generate: {program: "#!/bin/sh\necho \"{apiVersion: v1, kind: ConfigMap, metadata: {name: $ARGOCD_APP_NAME}}\"\n"}
files:
  app/a.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {size: small, tuned: never}}}
cases:
  tracked-by-label: {}
  label-is-overwritten: {files: {app/b.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {example.com/app: mine}}}}}
  ignored-replicas:
    files:
      app/b.yaml: {apiVersion: apps/v1, kind: Deployment, metadata: {name: b}, spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: app}]}}}}
    drift: [scale deployment/b --replicas=2]
  ignored-in-the-core-group: {drift: [label --overwrite configmap/a size=large]}
  ignored-manager: {drift: [label --overwrite --field-manager=tuner configmap/a tuned=daily]}
  ignored-in-the-older-form:
    files: {app/b.yaml: {apiVersion: v1, kind: Service, metadata: {name: b}, spec: {selector: {a: b}, ports: [{port: 80}]}}}
    drift: [set selector service/b a=c]
  ignored-extra:
    drift: [create configmap extra, annotate configmap/extra argocd.argoproj.io/compare-options=IgnoreExtraneous, label configmap/extra example.com/app=@CASE@]
  excluded-kind: {files: {app/b.yaml: {apiVersion: v1, kind: LimitRange, metadata: {name: b}}}}
  excluded-in-another-cluster: {files: {app/b.yaml: {apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}}}
  not-included: {files: {app/b.yaml: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: b}}}}
  always-excluded: {files: {app/b.yaml: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: b}}}}
  jsonnet-is-off: {files: {app/b.jsonnet: "error 'no'"}}
  scheme-is-not-allowed:
    files: {app/Chart.yaml: {apiVersion: v2, name: c, version: 1.0.0}}
    source: {helm: {valueFiles: ["http://127.0.0.1:1/values.yaml"]}}
    outcome: both-fail
  file-outside-the-kustomization: {files: {app/kustomization.yaml: {resources: [../b.yaml]}, b.yaml: {configMap: b}}, source: {kustomize: {namePrefix: x-}}}
  chart-in-a-kustomization:
    files:
      app/kustomization.yaml: {helmCharts: [{name: c, valuesInline: {a: b}}]}
      app/charts/c/Chart.yaml: {apiVersion: v2, name: c, version: 1.0.0}
      app/charts/c/values.yaml: {a: a}
      app/charts/c/templates/a.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "{{ .Values.a }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "argoproj.io/v1alpha1" }}"} }'
  exec-plugin: {files: *plugin}
  exec-plugin-with-an-edit: {files: *plugin, source: {kustomize: {namePrefix: x-}}}
  new-file-globbing:
    files: {envs/a/x.yaml: {name: a}, envs/a/b/x.yaml: {name: b}, more/x.json: '{"name": "c"}', more/d/x.yaml: {name: d}, own/a/a.yaml: {configMap: a}, own/c/c.yaml: {configMap: c}, own/d/d.yaml: {configMap: d}}
    source: {path: "own/{{name}}"}
    set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "envs/*/x.yaml"}, {path: "more/**/x.{json,yaml}"}]}}]}
