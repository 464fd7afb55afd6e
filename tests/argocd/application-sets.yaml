reused:
  - &plain {spec: {source: {helm: {valuesObject: {data: {all: "{{name}}|{{ env }}|{{values.size}}|{{server}}|{{project}}|{{metadata.labels.env}}|{{metadata.annotations.team}}|{{nameNormalized}}"}}}}}}
  - &everything {source: {helm: {valuesObject: {data: {all: "{{ toJson . }}"}}}}}
  - &go {spec: *everything}
  - &numbered {metadata: {name: "@CASE@-{{ toJson . | sha256sum | trunc 8 }}"}, spec: *everything}
  - &by-folder {metadata: {name: "@CASE@-{{path.basenameNormalized}}"}, spec: {source: {helm: {valuesObject: {data: {all: "{{path}}|{{path[0]}}|{{path[1]}}|{{path.basename}}|{{path.filename}}|{{path.filenameNormalized}}|{{values.of}}|{{size}}|{{ratio}}|{{flag}}|{{none}}|{{deep.list.0.a}}"}}}}}}
  - &two {list: {elements: [{name: a, env: dev}, {name: b, env: prod}]}}
  - &sizes {list: {elements: [{size: s}, {size: l}]}}
  - &folders {git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/*"}]}}
  - &configs {git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "apps/*/config.yaml"}]}}
  - &cluster {argocd.argoproj.io/secret-type: cluster}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: east, labels: {argocd.argoproj.io/secret-type: cluster, env: prod}, annotations: {team: web}}, stringData: {name: East_1, server: "https://127.0.0.1:1", project: default, config: "{}"}}
  - {apiVersion: v1, kind: Secret, metadata: {name: west, labels: *cluster}, stringData: {name: west, server: "https://127.0.0.1:2", config: "{}"}}
files:
  app/Chart.yaml: {apiVersion: v2, name: echo, version: 1.0.0}
  app/templates/echo.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, data: {{ .Values.data | default dict | toJson }} }"
  apps/a/config.yaml: "name: a\nsize: 1000000\nratio: 0.5\nflag: yes\nnone: null\ndeep: {list: [{a: 21000000}]}\n"
  apps/a/inner/config.yaml: {name: inner}
  apps/B_2/config.yaml: {name: b, regions: [{region: x}, {region: z}]}
  apps/.hidden/note.txt: text
  apps/c/Other_File.json: '[{"name": "c1"}, {"name": "c2"}]'
cases:
  list: {set: {generators: [*two], template: *plain}}
  list-with-values: {set: {generators: [{list: {elements: [{name: a, values: {size: l}}]}}], template: *plain}}
  list-with-a-number: {set: {generators: [{list: {elements: [{name: a, env: 1}]}}], template: *plain}, outcome: both-fail}
  list-empty: {set: {generators: [{list: {elements: []}}]}, outcome: empty}
  list-as-yaml: {set: {generators: [{list: {elements: [], elementsYaml: "[{name: a, env: 1}, {name: b, env: x}]"}}], template: *plain}}
  list-with-go: {set: {goTemplate: true, generators: [{list: {elements: [{name: a, size: 1000000, deep: {flag: true}}]}}], template: {spec: {source: {helm: {valuesObject: {data: {"{{ .name }}": "{{ .size }} {{ .deep.flag }} {{ .gone }}"}}}}}}}}
  missing-key-is-an-error: {set: {goTemplate: true, goTemplateOptions: [missingkey=error], generators: [*two], template: {metadata: {labels: {a: "{{ .gone }}"}}}}, outcome: both-fail}
  two-generators: {set: {generators: [*two, {list: {elements: [{name: c}]}}], template: *plain}}
  one-name-twice: {set: {generators: [*two, *two]}, outcome: both-fail}
  selector-labels: {set: {generators: [{list: {elements: [{name: a, env: dev}, {name: b, env: prod}]}, selector: {matchLabels: {env: prod}}}], template: *plain}}
  selector-expressions: {set: {goTemplate: true, generators: [{list: {elements: [{name: a, deep: {size: 1}}, {name: b, deep: {size: 2}}, {name: c}]}, selector: {matchExpressions: [{key: deep.size, operator: NotIn, values: ["1"]}]}}], template: *go}}
  template-of-a-generator:
    set:
      generators: [{list: {elements: [{name: a}], template: {metadata: {}, spec: {project: "", destination: {}, source: {repoURL: "", helm: {parameters: [{name: data.own, value: "{{name}}"}]}}}}}}]
      template: {spec: {source: {helm: {releaseName: kept, parameters: [{name: data.base, value: x, forceString: true}]}}}}
  template-patch:
    set:
      goTemplate: true
      generators: [*two]
      template: {spec: {source: {helm: {releaseName: dropped, valuesObject: {data: {kept: a}}, parameters: [{name: data.old, value: $ARGOCD_APP_PROJECT_NAME}]}}}}
      templatePatch: "spec:\n  project: other\n{{- if eq .env \"prod\" }}\n  source: {helm: {releaseName: null, parameters: [{name: data.new, value: '{{ .name }}'}] } }\n{{- end }}\n"
  template-patch-inside-values:
    set: {goTemplate: true, generators: [*two], template: *go, templatePatch: "spec: {source: {helm: {valuesObject: {data: {a: b} } } } }"}
    outcome: both-fail
  clusters-missing-label:
    set:
      goTemplate: true
      generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]
      template: {metadata: {name: "@CASE@"}, spec: {source: {helm: {valuesObject: {data: {all: '{{ index .metadata.labels "gone" }}|{{ index .metadata.annotations "gone" }}'}}}}}}
  files-without-a-last-newline:
    files: {more/a.yaml: "name: a\ntext: |\n  last line"}
    set: {goTemplate: true, generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: more}]}}], template: *go}
  folders: {set: {generators: [*folders], template: *by-folder}}
  folders-with-go: {set: {goTemplate: true, generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/*/*"}], pathParamPrefix: own, values: {of: "{{ .own.path.basename }}"}}}], template: *numbered}}
  folders-excluded: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: apps/a, exclude: true}, {path: "apps/*"}], values: {of: "{{path}}"}}}], template: *by-folder}}
  folders-double-star: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/**"}]}}], template: *by-folder}}
  folders-braces: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/{a,c}"}]}}], template: *by-folder}, outcome: empty}
  folders-classes: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/[^c]"}, {path: "apps/[!B]_2"}]}}], template: *by-folder}}
  folders-with-a-slash-or-dot: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/*/"}, {path: ./apps/a}]}}], template: *by-folder}, outcome: empty}
  folders-at-the-top: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "*"}]}}], template: *by-folder}}
  folders-linked: {files: {apps/link: {link: a}}, set: {generators: [*folders], template: *by-folder}}
  files-star-crosses-slashes: {set: {generators: [*configs], template: *by-folder}}
  files-with-go: {set: {goTemplate: true, generators: [*configs], template: *go}}
  files-double-star-needs-a-folder: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "apps/a/**/config.yaml"}]}}], template: *by-folder}}
  files-braces: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "apps/{a,B_2}/config.yaml"}]}}], template: *by-folder}, outcome: empty}
  files-in-a-folder: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: ./apps/a}]}}], template: *by-folder}}
  files-with-a-list: {set: {goTemplate: true, generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "*.json"}]}}], template: *go}}
  files-excluded: {set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: "apps/*.yaml"}, {path: apps/a/inner, exclude: true}]}}], template: *by-folder}}
  files-empty-or-with-two-documents:
    files: {more/a/x.yaml: "", more/b/x.yaml: "size: 1\n---\nsize: 2\n"}
    set: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: more}]}}], template: *by-folder}
  clusters: {set: {generators: [{clusters: {values: {size: "{{name}}!"}}}], template: {metadata: {name: "@CASE@-{{nameNormalized}}"}, spec: {source: {helm: {valuesObject: {data: {all: "{{name}}|{{values.size}}|{{server}}|{{project}}|{{metadata.labels.env}}|{{metadata.annotations.team}}"}}}}}}}}
  clusters-with-go: {set: {goTemplate: true, generators: [{clusters: {}}], template: *numbered}}
  clusters-selected: {set: {goTemplate: true, generators: [{clusters: {selector: {matchLabels: {env: prod}}}}], template: *numbered}}
  selector-of-clusters-with-a-star: {set: {goTemplate: true, generators: [{clusters: {selector: {matchLabels: {env: "*"}}}}], template: *numbered}, outcome: both-fail}
  selector-with-a-star: {set: {goTemplate: true, generators: [{list: {elements: [{name: a, env: "*"}, {name: b, env: prod}]}, selector: {matchLabels: {env: "*"}}}], template: *numbered}}
  selector-with-an-unknown-operator: {set: {goTemplate: true, generators: [{list: {elements: [{name: a}]}, selector: {matchExpressions: [{key: name, operator: in, values: [a]}]}}], template: *numbered}, outcome: both-fail}
  selector-without-values: {set: {goTemplate: true, generators: [{list: {elements: [{name: a}]}, selector: {matchExpressions: [{key: name, operator: NotIn}]}}], template: *numbered}, outcome: both-fail}
  selector-with-needless-values: {set: {goTemplate: true, generators: [{list: {elements: [{name: a}]}, selector: {matchExpressions: [{key: name, operator: Exists, values: [a]}]}}], template: *numbered}, outcome: both-fail}
  clusters-not-selected: {set: {goTemplate: true, generators: [{clusters: {selector: {matchExpressions: [{key: env, operator: DoesNotExist}]}}}], template: *numbered}}
  clusters-flat: {set: {goTemplate: true, generators: [{clusters: {flatList: true, selector: {matchLabels: {env: prod}}, values: {of: "{{ .name }}"}}}], template: *numbered}}
  matrix: {set: {goTemplate: true, generators: [{matrix: {generators: [*two, *sizes]}}], template: *numbered}}
  matrix-plain: {set: {generators: [{matrix: {generators: [*folders, {list: {elements: [{size: "{{path.basename}}"}]}}]}}], template: *by-folder}}
  matrix-first-wins: {set: {goTemplate: true, generators: [{matrix: {generators: [{list: {elements: [{name: a, deep: {x: first, empty: ""}}]}}, {list: {elements: [{name: b, deep: {x: second, z: second, empty: second}}]}}]}}], template: *go}}
  matrix-plain-clash: {set: {generators: [{matrix: {generators: [*two, *two]}}]}, outcome: both-fail}
  matrix-list-from-a-file:
    set:
      goTemplate: true
      generators: [{matrix: {generators: [{git: {repoURL: "@REPO@", revision: HEAD, files: [{path: apps/B_2/config.yaml}]}}, {list: {elements: [], elementsYaml: "{{ .regions | toJson }}"}}]}}]
      template: *numbered
  matrix-selects-clusters: {set: {goTemplate: true, generators: [{matrix: {generators: [*two, {clusters: {selector: {matchLabels: {env: "{{ .env }}"}}}}]}}], template: *numbered}}
  matrix-values-of-the-second: {set: {goTemplate: true, generators: [{matrix: {generators: [*sizes, {clusters: {selector: {matchLabels: {env: prod}}, values: {of: "{{ .size }} {{ .server }}"}}}]}}], template: *numbered}}
  matrix-nested: {set: {goTemplate: true, generators: [{matrix: {generators: [{list: {elements: [{top: t}]}}, {matrix: {generators: [*two, {list: {elements: [{size: s}, {size: "{{ .top }}"}]}, selector: {matchLabels: {size: t}}}]}}]}}], template: *numbered}}
  matrix-of-three: {set: {generators: [{matrix: {generators: [*two, *sizes, *folders]}}]}, outcome: both-fail}
  merge: {set: {generators: [{merge: {mergeKeys: [name], generators: [*two, {list: {elements: [{name: b, env: changed, values: {size: l}}, {name: c}]}}]}}], template: *plain}}
  merge-with-go: {set: {goTemplate: true, generators: [{merge: {mergeKeys: [name], generators: [{list: {elements: [{name: a, flag: true, deep: {x: 1, list: [1, 2]}}]}}, {list: {elements: [{name: a, flag: false, deep: {z: 2, list: [3]}}]}}]}}], template: *go}}
  merge-of-clusters: {set: {goTemplate: true, generators: [{merge: {mergeKeys: [server], generators: [{clusters: {values: {size: s}}}, {clusters: {selector: {matchLabels: {env: prod}}, values: {size: l}}}]}}], template: *numbered}}
  merge-of-a-matrix: {set: {goTemplate: true, generators: [{merge: {mergeKeys: [name, size], generators: [{matrix: {generators: [*two, *sizes]}}, {list: {elements: [{name: a, size: l, env: big}]}}]}}], template: *numbered}}
  merge-keys-twice: {set: {generators: [{merge: {mergeKeys: [gone], generators: [*two, *two]}}]}, outcome: both-fail}
  two-generators-in-one-entry: {set: {generators: [{list: {elements: [{path.basenameNormalized: listed}]}, git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: apps/a}]}}], template: *by-folder}}
  selector-of-segments: {set: {goTemplate: true, generators: [{git: {repoURL: "@REPO@", revision: HEAD, directories: [{path: "apps/[ac]"}]}, selector: {matchExpressions: [{key: path.segments.1, operator: NotIn, values: [a]}]}}], template: *numbered}}
  selector-of-values: {set: {goTemplate: true, generators: [{clusters: {values: {of: "{{ .name }}"}}, selector: {matchExpressions: [{key: values.of, operator: NotIn, values: [west]}, {key: metadata.labels.env, operator: DoesNotExist}]}}], template: *numbered}}
  clusters-flat-and-none: {set: {goTemplate: true, generators: [{clusters: {flatList: true, selector: {matchLabels: {env: none}}}}], template: *numbered}}
