reused:
  - &versions
    - tag v1.0.0
    - {app/a.yaml: {configMap: second}}
    - tag -a v1.2.0 -m release
    - {app/a.yaml: {configMap: third}}
    - tag v1.10.0-rc.1
    - branch release
    - {app/a.yaml: {configMap: fourth}}
    - tag 2.0.0
    - {app/a.yaml: {configMap: fifth}}
files:
  app/a.yaml: {configMap: a}
  app/b.yml: {configMap: b}
  app/c.json: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}'
  app/sub/d.yaml: {configMap: d}
  app/sub/deep/e.yaml: {configMap: e}
  app/other/d.yaml: {configMap: f}
cases:
  top-only: {}
  recurse: {source: {directory: {recurse: true}}}
  path-with-dot-and-slash: {source: {path: ./app/sub/}}
  path-through-parent: {source: {path: app/sub/../other}}
  path-is-the-top: {source: {path: .}, files: {top.yaml: {configMap: top}}}
  path-is-missing: {source: {path: nowhere}, outcome: both-fail}
  path-is-a-file: {source: {path: app/a.yaml}, outcome: both-fail}
  path-is-absolute: {source: {path: /app}, outcome: both-fail}
  path-is-a-link: {source: {path: current}, files: {current: {link: app}}, outcome: {refused: is a link}}
  include-one: {source: {directory: {include: a.yaml}}}
  include-star-crosses-slashes: {source: {directory: {recurse: true, include: "*.yaml"}}}
  include-alternatives: {source: {directory: {include: "{*.yml,*.json}"}}}
  include-nested-alternatives: {source: {directory: {recurse: true, include: "{a.yaml,sub/{d,deep/e}.yaml}"}}}
  include-folder: {source: {directory: {recurse: true, include: "sub/*"}}}
  include-double-star: {source: {directory: {recurse: true, include: "**/d.yaml"}}}
  include-double-star-needs-a-folder: {source: {directory: {recurse: true, include: "**/*.yaml"}}}
  include-double-star-in-the-middle: {source: {directory: {recurse: true, include: "sub/**/d.yaml"}}}
  include-class: {source: {directory: {include: "[a-b].y*"}}}
  include-negated-class: {source: {directory: {include: "[!a].*"}}}
  include-question-mark: {source: {directory: {recurse: true, include: "sub?d.yaml"}}}
  include-nothing: {source: {directory: {include: "./a.yaml"}}, outcome: empty}
  include-with-space-after-comma: {source: {directory: {include: "{a.yaml, b.yml}"}}}
  exclude-one: {source: {directory: {recurse: true, exclude: d.yaml}}}
  exclude-folder: {source: {directory: {recurse: true, exclude: "sub/*"}}}
  exclude-bare-folder: {source: {directory: {recurse: true, exclude: sub}}}
  exclude-double-star: {source: {directory: {recurse: true, exclude: "sub/**/*.yaml"}}}
  exclude-wins: {source: {directory: {recurse: true, include: "*.yaml", exclude: "{other/*,a.yaml}"}}}
  hidden-files: {source: {directory: {recurse: true}}, files: {app/.g.yaml: {configMap: g}, app/.hidden/h.yaml: {configMap: h}}}
  capital-extension: {files: {app/G.YAML: {configMap: g}, app/h.txt: {configMap: h}}}
  linked-file: {files: {app/g.yaml: {link: sub/d.yaml}}}
  linked-file-twice: {files: {app/g.yaml: {link: a.yaml}}}
  linked-folder: {source: {directory: {recurse: true}}, files: {app/linked: {link: ../shared}, shared/g.yaml: {configMap: g}}}
  link-to-nothing: {files: {app/g.yaml: {link: gone.yaml}}, outcome: {refused: link to nothing}}
  values-file-beside: {files: {app/values.yaml: "replicas: 2\n"}}
  json-of-another-tool: {files: {app/package.json: '{"name": "x"}'}, outcome: {warned: Argo CD would fail on it}}
  json-with-only-a-kind: {files: {app/dashboard.json: '{"kind": "Dashboard"}'}, outcome: {warned: Argo CD would fail on it}}
  chart-file-beside: {source: {directory: {recurse: true}}, files: {app/sub/Chart.yaml: {apiVersion: v2, name: c, version: 1.0.0}}}
  block-without-a-last-newline: {files: {app/g.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: g}\ndata:\n  a: |\n    text"}}
  yaml-with-only-a-kind: {files: {app/cluster.yaml: "kind: Cluster\nnodes: 3\n"}, outcome: both-fail}
  json-array-of-data: {files: {app/data.json: '[1, 2]'}, outcome: {warned: Argo CD would fail on it}}
  empty-and-comments: {files: {app/g.yaml: "", app/h.yaml: "# nothing\n---\n---\n"}}
  skip-file-marker: {files: {app/g.yaml: "# +argocd:skip-file-rendering\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ x }}'}\n"}}
  broken-manifest: {files: {app/g.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [g\n"}, outcome: both-fail}
  list-kind:
    files:
      app/g.yaml: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: g}}, {apiVersion: v1, kind: ServiceAccount, metadata: {name: g}}]}
      app/h.yaml: {apiVersion: v1, kind: ConfigMapList, items: null}
  list-with-a-name:
    files:
      app/g.yaml: {apiVersion: v1, kind: List, metadata: {name: all}, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: g}}]}
      app/h.yaml: {apiVersion: v1, kind: ConfigMapList, metadata: {name: all}, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: h}}]}
  same-object-twice:
    source: {directory: {recurse: true}}
    files:
      app/sub.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: d}, data: {from: beside}}
      app/z.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {from: z}}
  scalars-and-anchors:
    files:
      app/g.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: g, labels: &labels {app: g}}
        spec:
          replicas: 0
          selector: {matchLabels: *labels}
          template:
            metadata: {labels: {<<: *labels, tier: web}, creationTimestamp: null}
            spec:
              hostNetwork: no
              volumes: [{name: v, configMap: {name: a, defaultMode: 0644}}]
              containers: [{name: main, image: app, resources: {requests: {cpu: 0.5}, limits: {cpu: null, memory: 1024Mi}}}]
  duplicate-variables-and-ports:
    files:
      app/g.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: g}
        spec:
          replicas: 0
          selector: {matchLabels: {app: g}}
          template:
            metadata: {labels: {app: g}}
            spec:
              containers:
                - {name: main, image: app, env: [{name: A, value: a}, {name: A, value: b}], ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]}
  secret-and-service:
    files:
      app/g.yaml: {apiVersion: v1, kind: Secret, metadata: {name: g}, stringData: {plain: text}, data: {packed: dGV4dA==}}
      app/h.yaml: {apiVersion: v1, kind: Service, metadata: {name: h}, spec: {selector: {app: h}, ports: [{port: 80}]}}
  hooks-and-skips:
    files:
      app/g.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: g, annotations: {argocd.argoproj.io/hook: PreSync}}}
      app/h.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: h, annotations: {argocd.argoproj.io/hook: Skip}}}
  fields-that-others-add:
    drift: [label configmap/a team=web, annotate configmap/b note=kept]
  ignored-difference:
    files: {app/a.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {size: small}}}}
    spec: {ignoreDifferences: [{kind: ConfigMap, jqPathExpressions: [.metadata.labels.size]}]}
    drift: [label --overwrite configmap/a size=large]
  managed-namespace-metadata:
    spec: {syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {team: web}}}}
  destination-by-name: {spec: {destination: {server: null, name: in-cluster}}}
  override-file: {files: {app/.argocd-source.yaml: {directory: {recurse: true}}}}
  override-file-of-the-app:
    files: {app/.argocd-source.yaml: {directory: {recurse: true}}, app/.argocd-source-@CASE@.yaml: {directory: {include: "sub/*"}}}
  directory-beside-a-kustomization: {source: {directory: {exclude: kustomization.yaml}}, files: {app/kustomization.yaml: "resources: [a.yaml]\n"}}
  recurse-false-is-no-directory: {source: {directory: {recurse: false}}, files: {app/kustomization.yaml: "resources: [a.yaml]\n"}}
  two-tools: {source: {directory: {recurse: true}, kustomize: {namePrefix: x}}, outcome: both-fail}
  plugin: {source: {plugin: {name: mine}}, outcome: both-fail}
  two-sources-last-wins:
    other: {more/a.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {from: other}}}
    sources: [{repoURL: "@REPO@", path: app}, {repoURL: "@OTHER@", path: more}]
  hydrated:
    history: [branch hydrated, {app/sub/d.yaml: {configMap: later}}]
    spec: {source: null, sourceHydrator: {drySource: {repoURL: "@REPO@", path: app, targetRevision: HEAD}, syncSource: {targetBranch: hydrated, path: app/sub}}}
  revision-head: {history: *versions, source: {targetRevision: HEAD}}
  revision-branch: {history: *versions, source: {targetRevision: release}}
  revision-full-name: {history: *versions, source: {targetRevision: refs/heads/release}}
  revision-tag: {history: *versions, source: {targetRevision: v1.0.0}}
  revision-annotated-tag: {history: *versions, source: {targetRevision: v1.2.0}}
  revision-commit: {history: *versions, source: {targetRevision: "@FIRST@"}}
  revision-short-commit: {history: *versions, source: {targetRevision: "@SHORT@"}}
  revision-unknown: {source: {targetRevision: nowhere}, outcome: both-fail}
  range-wildcard: {history: *versions, source: {targetRevision: "1.*"}}
  range-any: {history: *versions, source: {targetRevision: "*"}}
  range-tilde: {history: *versions, source: {targetRevision: "~1.0"}}
  range-between: {history: *versions, source: {targetRevision: ">=1.0.0 <2.0.0"}}
  range-with-pre-releases: {history: *versions, source: {targetRevision: "^1.0.0-0"}}
  range-without-a-tag: {history: *versions, source: {targetRevision: "3.*"}, outcome: both-fail}
  range-that-is-a-branch: {history: [branch 3.x, {app/a.yaml: {configMap: later}}], source: {targetRevision: 3.x}}
  submodule:
    other: {g.yaml: {configMap: g}}
    history: ["submodule add @OTHER@ app/vendor", {}]
    source: {directory: {recurse: true}}
  submodule-as-the-path:
    other: {base/g.yaml: {configMap: g}}
    history: ["submodule add ../@CASE@-other vendor", {}]
    source: {path: vendor/base}
  files-of-other-tools: {files: {app/grafana.yaml: "apiVersion: 1\ndatasources: []\n", app/values.yaml: "host: {{ .Env.HOST }}\n"}}
