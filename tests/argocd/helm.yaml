reused:
  - &ref {repoURL: "@OTHER@", ref: values}
  - &many {app/env/b.yaml: {a: b, b: b}, app/env/a.yaml: {a: a, c: a}, app/env/aa/z.yaml: {a: deep, d: deep}}
files:
  app/Chart.yaml: {apiVersion: v2, name: echo, version: 1.0.0}
  app/values.yaml: {a: default, nested: {kept: 1, dropped: 2}}
  app/one.yaml: {a: one, b: one}
  app/two.yaml: {a: two}
  app/templates/echo.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: echo}
    data:
      values: {{ toJson .Values | quote }}
      release: {{ .Release.Name }} in {{ .Release.Namespace }}, {{ .Release.IsInstall }}
      cluster: {{ .Capabilities.KubeVersion.Version }} {{ semverCompare ">=1.20.0" .Capabilities.KubeVersion.Version }}
      apis: {{ range list "apps/v1/Deployment" "argoproj.io/v1alpha1" "example.com/v9" }}has-{{ $.Capabilities.APIVersions.Has . }} {{ end }}
cases:
  plain: {}
  release-name: {source: {helm: {releaseName: other}}}
  namespace: {source: {helm: {namespace: other}}}
  kube-version: {source: {helm: {kubeVersion: 1.19.2}}}
  kube-version-with-a-suffix: {source: {helm: {kubeVersion: v1.34.3-eks-a737599}}}
  kube-version-short: {source: {helm: {kubeVersion: "1.30"}}}
  api-versions: {source: {helm: {apiVersions: [example.com/v9]}}}
  version-three: {source: {helm: {version: v3}}}
  value-files-last-wins: {source: {helm: {valueFiles: [one.yaml, two.yaml]}}}
  value-files-twice: {source: {helm: {valueFiles: [one.yaml, two.yaml, one.yaml]}}}
  value-files-above: {files: {env/prod.yaml: {a: prod}}, source: {helm: {valueFiles: [../env/prod.yaml]}}}
  value-files-from-the-top: {files: {env/prod.yaml: {a: prod}}, source: {helm: {valueFiles: [/env/prod.yaml]}}}
  value-files-outside: {source: {helm: {valueFiles: [../../outside.yaml]}}, outcome: both-fail}
  value-files-missing: {source: {helm: {valueFiles: [gone.yaml]}}, outcome: both-fail}
  value-files-missing-ignored: {source: {helm: {valueFiles: [gone.yaml, one.yaml], ignoreMissingValueFiles: true}}}
  value-files-variable: {files: {app/@CASE@.yaml: {a: named}}, source: {helm: {valueFiles: [$ARGOCD_APP_NAME.yaml]}}}
  value-files-linked: {files: {app/link.yaml: {link: one.yaml}}, source: {helm: {valueFiles: [link.yaml]}}}
  value-files-empty: {files: {app/empty.yaml: ""}, source: {helm: {valueFiles: [empty.yaml]}}}
  value-files-pattern: {files: *many, source: {helm: {valueFiles: ["env/*.yaml"]}}}
  value-files-deep-pattern: {files: *many, source: {helm: {valueFiles: ["env/**/*.yaml"]}}}
  value-files-pattern-and-name: {files: *many, source: {helm: {valueFiles: [env/b.yaml, "env/*.yaml"]}}}
  value-files-name-after-pattern: {files: *many, source: {helm: {valueFiles: ["env/*.yaml", env/a.yaml]}}}
  value-files-pattern-without-a-match: {source: {helm: {valueFiles: ["gone/*.yaml"]}}, outcome: both-fail}
  value-files-pattern-without-a-match-ignored: {source: {helm: {valueFiles: ["gone/*.yaml"], ignoreMissingValueFiles: true}}}
  value-files-unknown-scheme: {source: {helm: {valueFiles: ["s3://bucket/values.yaml"]}}, outcome: both-fail}
  values-text: {source: {helm: {valueFiles: [one.yaml], values: "a: inline\nmode: 0644\nflag: yes\nname: $ARGOCD_APP_NAME\n"}}}
  values-object: {source: {helm: {valuesObject: {a: object, big: 10000000, ratio: 1.5, text: "yes", list: [1, a]}}}}
  values-object-wins: {source: {helm: {values: "b: text", valuesObject: {a: object}}}}
  values-null-removes: {source: {helm: {values: "nested: {dropped: null}"}}}
  parameters: {source: {helm: {values: "a: inline", parameters: [{name: a, value: set}, {name: nested.kept, value: "5"}, {name: flag, value: "true"}]}}}
  parameters-force-string: {source: {helm: {parameters: [{name: number, value: "007", forceString: true}, {name: flag, value: "true", forceString: true}]}}}
  parameters-twice: {source: {helm: {parameters: [{name: a, value: first}, {name: a, value: second}]}}}
  parameters-comma: {source: {helm: {parameters: [{name: a, value: "x,y"}, {name: b, value: 'x\,y'}, {name: c, value: ",,"}]}}}
  parameters-list: {source: {helm: {parameters: [{name: list, value: "{x,y}"}, {name: "items[0].name", value: z}]}}}
  parameters-escaped-dot: {source: {helm: {parameters: [{name: 'labels.example\.com/team', value: web}]}}}
  parameters-null-and-empty: {source: {helm: {parameters: [{name: nested.dropped, value: "null"}, {name: a, value: ""}, {name: b}]}}}
  parameters-dollar: {source: {helm: {parameters: [{name: a, value: pa$word}, {name: b, value: pa$$word}, {name: c, value: "$2a$10$x"}, {name: d, value: "${open"}]}}}
  parameters-variables: {source: {targetRevision: main, helm: {parameters: [{name: a, value: "$ARGOCD_APP_REVISION $ARGOCD_APP_REVISION_SHORT $ARGOCD_APP_SOURCE_REPO_URL $ARGOCD_APP_SOURCE_TARGET_REVISION $KUBE_VERSION"}]}}}
  parameters-equals-and-backslash: {source: {helm: {parameters: [{name: a, value: 'x=y\z'}]}}}
  file-parameters: {source: {helm: {fileParameters: [{name: a, path: one.yaml}]}}}
  file-parameters-missing: {source: {helm: {fileParameters: [{name: a, path: gone.txt}]}}, outcome: both-fail}
  reference: {other: {env/prod.yaml: {a: other}}, sources: [{repoURL: "@REPO@", path: app, helm: {valueFiles: [$values/env/prod.yaml]}}, *ref]}
  reference-with-a-variable: {other: {"@CASE@.yaml": {a: other}}, sources: [*ref, {repoURL: "@REPO@", path: app, helm: {valueFiles: [$values/$ARGOCD_APP_NAME.yaml]}}]}
  reference-with-a-pattern: {other: {env/a.yaml: {a: a}, env/b.yaml: {b: b}}, sources: [*ref, {repoURL: "@REPO@", path: app, helm: {valueFiles: ["$values/env/*.yaml"]}}]}
  reference-for-a-file-parameter: {other: {note.txt: text}, sources: [*ref, {repoURL: "@REPO@", path: app, helm: {fileParameters: [{name: a, path: $values/note.txt}]}}]}
  reference-with-a-path: {other: {v.yaml: {a: other}, more/a.yaml: {configMap: more}}, sources: [{repoURL: "@OTHER@", ref: values, path: more}, {repoURL: "@REPO@", path: app, helm: {valueFiles: [$values/v.yaml]}}]}
  reference-unknown: {other: {v.yaml: {a: other}}, sources: [*ref, {repoURL: "@REPO@", path: app, helm: {valueFiles: [$wrong/v.yaml]}}], outcome: both-fail}
  schema: {files: {app/values.schema.json: '{"required": ["z"]}'}, outcome: both-fail}
  schema-skipped: {files: {app/values.schema.json: '{"required": ["z"]}'}, source: {helm: {skipSchemaValidation: true}}}
  crds: {files: {app/crds/a.yaml: {configMap: from-crds}}}
  crds-skipped: {files: {app/crds/a.yaml: {configMap: from-crds}}, source: {helm: {skipCrds: true}}}
  hooks-and-tests:
    files:
      app/templates/hook.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}}
      app/templates/test.yaml: {apiVersion: v1, kind: ConfigMap, metadata: {name: test, annotations: {helm.sh/hook: test}}}
  lookup-finds-nothing:
    files: {app/templates/lookup.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: "found-{{ len (lookup "v1" "Namespace" "" "default") }}"} }'}
  required-value: {files: {app/templates/required.yaml: '{{ required "give z" .Values.z }}'}, outcome: both-fail}
  dependency-on-disk:
    files:
      app/Chart.yaml: {apiVersion: v2, name: echo, version: 1.0.0, dependencies: [{name: part, version: 1.0.0, repository: "file://../part", alias: renamed}]}
      part/Chart.yaml: {apiVersion: v2, name: part, version: 1.0.0}
      part/templates/a.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Chart.Name }}"} }'
  dependency-whose-folder-is-gone:
    files:
      app/Chart.yaml: {apiVersion: v2, name: echo, version: 1.0.0, dependencies: [{name: part, version: 1.0.0, repository: "file://../part"}]}
      app/charts/part/Chart.yaml: {apiVersion: v2, name: part, version: 1.0.0}
      app/charts/part/templates/a.yaml: {configMap: part}
  dependency-of-an-old-chart:
    files:
      app/Chart.yaml: {apiVersion: v1, name: echo, version: 1.0.0}
      app/requirements.yaml: {dependencies: [{name: part, version: 1.0.0, repository: "file://../part"}]}
      part/Chart.yaml: {apiVersion: v1, name: part, version: 1.0.0}
      part/templates/a.yaml: {configMap: part}
  override-file: {files: {app/.argocd-source.yaml: {helm: {parameters: [{name: b, value: file}]}}}, source: {helm: {valueFiles: [one.yaml], parameters: [{name: c, value: own}]}}}
  override-file-in-lower-case: {files: {app/.argocd-source.yaml: {helm: {releasename: lower, parameters: [{name: tag, value: "1234567", forcestring: true}]}}}}
  kinds-that-cannot-be-listed:
    files: {app/templates/has.yaml: '{apiVersion: v1, kind: ConfigMap, metadata: {name: "has-{{ .Capabilities.APIVersions.Has "v1/Binding" }}"} }'}
  empty-plugin: {source: {plugin: {}}, outcome: both-fail}
  reference-to-another-revision:
    history: [tag old, {app/one.yaml: {a: new}}]
    sources: [{repoURL: "@REPO@", ref: values, targetRevision: old}, {repoURL: "@REPO@", path: app, helm: {valueFiles: [$values/app/one.yaml]}}]
    outcome: {warned: from two revisions}
