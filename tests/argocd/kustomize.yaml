reused:
  - &component {apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: -c}
  - &renamed {resources: [../base], images: [{name: web, newName: registry.example.com/web, newTag: "5"}]}
files:
  base/kustomization.yaml: {resources: [web.yaml]}
  base/web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "web:1"}, {name: side, image: "localhost:5000/side:1"}]}
    ---
    {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  app/kustomization.yaml: {resources: [../base]}
cases:
  plain: {}
  other-file-name: {files: {app/kustomization.yaml: null, app/Kustomization: {resources: [../base], namePrefix: k-}}, source: {kustomize: {nameSuffix: -x}}}
  unlisted-file-is-left-out: {files: {app/extra.yaml: {configMap: extra}}}
  wins-over-a-chart: {files: {app/Chart.yaml: {apiVersion: v2, name: c, version: 1.0.0}}}
  no-kustomization: {files: {app/kustomization.yaml: null, app/a.yaml: {configMap: a}}, source: {kustomize: {namePrefix: x-}}, outcome: both-fail}
  generators:
    files:
      app/kustomization.yaml: {configMapGenerator: [{name: c, literals: [a=b], envs: [c.env]}], secretGenerator: [{name: s, files: [key=c.env]}]}
      app/c.env: "C=d\n"
    source: {kustomize: {namePrefix: x-}}
  name-prefix: {source: {kustomize: {namePrefix: prod-}}}
  name-suffix: {source: {kustomize: {nameSuffix: -v2}}}
  name-prefix-replaces: {files: {app/kustomization.yaml: {resources: [../base], namePrefix: old-}}, source: {kustomize: {namePrefix: new-}}}
  namespace: {files: {app/kustomization.yaml: {resources: [../base], namespace: elsewhere}}, source: {kustomize: {namespace: "@CASE@"}}}
  images-tag: {source: {kustomize: {images: ["web:2"]}}}
  images-name: {source: {kustomize: {images: [web=other]}}}
  images-name-and-tag: {source: {kustomize: {images: ["web=example.com:5000/other:2"]}}}
  images-with-port: {source: {kustomize: {images: ["localhost:5000/side:2"]}}}
  images-digest: {source: {kustomize: {images: ["web@sha256:24a0c4b4a4c0eb97a1aabb8e29f18e917d05abfe1b7a7c07857230879ce7d3d3"]}}}
  images-tag-and-digest: {source: {kustomize: {images: ["web=other:2@sha256:24a0c4b4a4c0eb97a1aabb8e29f18e917d05abfe1b7a7c07857230879ce7d3d3"]}}}
  images-star-keeps-the-name: {source: {kustomize: {images: ["web=*:2"]}}}
  images-star-keeps-the-new-name: {files: {app/kustomization.yaml: *renamed}, source: {kustomize: {images: ["web=*:2"]}}}
  images-star-keeps-the-tag: {files: {app/kustomization.yaml: *renamed}, source: {kustomize: {images: ["web=other:*"]}}}
  images-override-of-a-new-name: {files: {app/kustomization.yaml: *renamed}, source: {kustomize: {images: ["registry.example.com/web:7"]}}}
  images-override-of-an-old-name: {files: {app/kustomization.yaml: *renamed}, source: {kustomize: {images: ["web:7"]}}}
  images-variable: {source: {kustomize: {images: ["web:${ARGOCD_APP_REVISION_SHORT_8}"]}}}
  images-without-a-tag: {source: {kustomize: {images: [web]}}, outcome: both-fail}
  replicas: {source: {kustomize: {replicas: [{name: web, count: 1}]}}}
  replicas-as-text: {files: {app/kustomization.yaml: {resources: [../base], replicas: [{name: web, count: 3}]}}, source: {kustomize: {replicas: [{name: web, count: "1"}]}}}
  replicas-of-nothing: {source: {kustomize: {replicas: [{name: none, count: 1}]}}, outcome: both-fail}
  labels: {source: {kustomize: {commonLabels: {team: a, name: $ARGOCD_APP_NAME}}}}
  labels-unknown-variable: {source: {kustomize: {commonLabels: {team: a$b}}}}
  labels-without-selector: {source: {kustomize: {commonLabels: {team: a}, labelWithoutSelector: true}}}
  labels-in-templates: {source: {kustomize: {commonLabels: {team: a}, labelWithoutSelector: true, labelIncludeTemplates: true}}}
  labels-templates-alone: {source: {kustomize: {commonLabels: {team: a}, labelIncludeTemplates: true}}, outcome: both-fail}
  labels-clash: {files: {app/kustomization.yaml: {resources: [../base], commonLabels: {team: a}}}, source: {kustomize: {commonLabels: {team: b}}}, outcome: both-fail}
  labels-forced: {files: {app/kustomization.yaml: {resources: [../base], commonLabels: {team: a}}}, source: {kustomize: {commonLabels: {team: b}, forceCommonLabels: true}}}
  labels-beside-pairs: {files: {app/kustomization.yaml: {resources: [../base], labels: [{pairs: {tier: a}}]}}, source: {kustomize: {commonLabels: {team: b}, labelWithoutSelector: true}}}
  annotations: {source: {kustomize: {commonAnnotations: {url: "https://example.com/a,b", name: $ARGOCD_APP_NAME, quoted: '"x"', number: "1"}}}}
  annotations-with-variables: {source: {kustomize: {commonAnnotations: {all: "$ARGOCD_APP_NAMESPACE ${ARGOCD_APP_PROJECT_NAME} $ARGOCD_APP_SOURCE_PATH $$ $1 ${} $ $ARGOCD_APP_NAMEx $"}, commonAnnotationsEnvsubst: true}}}
  annotations-clash: {files: {app/kustomization.yaml: {resources: [../base], commonAnnotations: {a: b}}}, source: {kustomize: {commonAnnotations: {a: c}}}, outcome: both-fail}
  annotations-forced: {files: {app/kustomization.yaml: {resources: [../base], commonAnnotations: {a: b}}}, source: {kustomize: {commonAnnotations: {a: c}, forceCommonAnnotations: true}}}
  patches-json: {source: {kustomize: {patches: [{target: {kind: Service, name: web}, patch: '[{"op": "replace", "path": "/spec/ports/0/port", "value": 443}]'}]}}}
  patches-strategic: {source: {kustomize: {patches: [{patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 4}}"}]}}}
  patches-delete: {source: {kustomize: {patches: [{patch: "{$patch: delete, apiVersion: v1, kind: Service, metadata: {name: web}}"}]}}}
  patches-from-a-file-come-last:
    files:
      app/kustomization.yaml: {resources: [../base], patches: [{patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 1}}"}]}
      app/patch.yaml: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {minReadySeconds: 2}}
    source: {kustomize: {patches: [{path: patch.yaml}]}}
  patches-rename: {source: {kustomize: {patches: [{target: {kind: Service}, options: {allowNameChange: true}, patch: "{apiVersion: v1, kind: Service, metadata: {name: renamed}}"}]}}}
  components: {files: {part/kustomization.yaml: *component}, source: {kustomize: {components: [../part]}}}
  components-already-listed: {files: {part/kustomization.yaml: *component, app/kustomization.yaml: {resources: [../base], components: [../part]}}, source: {kustomize: {components: [../part]}}}
  components-by-pattern: {files: {parts/a/kustomization.yaml: *component}, source: {kustomize: {components: ["../parts/*"]}}, outcome: {refused: is a pattern}}
  components-missing: {source: {kustomize: {components: [../part]}}, outcome: both-fail}
  components-missing-ignored: {files: {part/kustomization.yaml: *component}, source: {kustomize: {components: [../gone, ../part], ignoreMissingComponents: true}}}
  linked-base: {files: {current: {link: base}, app/kustomization.yaml: {resources: [../current]}}, source: {kustomize: {namePrefix: x-}}}
  file-outside: {files: {app/kustomization.yaml: {resources: [../base/web.yaml]}}, outcome: both-fail}
  replacements-from-a-file:
    files:
      app/kustomization.yaml: {resources: [../base], replacements: [{path: replace.yaml}]}
      app/replace.yaml: {source: {kind: Service, fieldPath: metadata.name}, targets: [{select: {kind: Deployment}, fieldPaths: [metadata.labels.of], options: {create: true}}]}
    source: {kustomize: {nameSuffix: -x}}
  override-file: {files: {app/.argocd-source-@CASE@.yaml: {kustomize: {images: ["web:9"]}}}, source: {kustomize: {images: ["localhost:5000/side:2"], namePrefix: x-}}}
  helm-is-off: {files: {app/kustomization.yaml: {helmCharts: [{name: c}]}, app/charts/c/Chart.yaml: {apiVersion: v2, name: c, version: 1.0.0}}, outcome: both-fail}
