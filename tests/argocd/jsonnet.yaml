files:
  lib/maps.libsonnet: "{ of(name, data={}): { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: name }, data: data } }"
  app/plain.yaml: {configMap: plain}
cases:
  one-object: {files: {app/a.jsonnet: "(import '../lib/maps.libsonnet').of('a')"}}
  list: {files: {app/a.jsonnet: "[(import '../lib/maps.libsonnet').of(name) for name in ['a', 'b']]"}}
  empty-list: {files: {app/a.jsonnet: "[]"}}
  libs: {files: {app/a.jsonnet: "(import 'maps.libsonnet').of('a')"}, source: {directory: {jsonnet: {libs: [lib]}}}}
  last-lib-wins:
    files: {app/a.jsonnet: "(import 'maps.libsonnet').of(importstr 'name')", lib/name: first, more/name: second}
    source: {directory: {jsonnet: {libs: [lib, more]}}}
  import-from-the-path:
    files: {app/sub/a.jsonnet: "(import '../lib/maps.libsonnet').of('a')"}
    source: {directory: {recurse: true}}
  external-variables:
    files: {app/a.jsonnet: "(import '../lib/maps.libsonnet').of('a', { name: std.extVar('name'), sum: std.toString(std.extVar('sum') + 1) })"}
    source: {directory: {jsonnet: {extVars: [{name: name, value: "$ARGOCD_APP_NAME=x"}, {name: sum, value: "1 + 1", code: true}]}}}
  top-level-arguments:
    files: {app/a.jsonnet: "function(name, data) (import '../lib/maps.libsonnet').of(name, data)"}
    source: {directory: {jsonnet: {tlas: [{name: name, value: a}, {name: data, value: "{ b: 'c' }", code: true}]}}}
  excluded: {files: {app/a.jsonnet: "error 'no'"}, source: {directory: {exclude: "*.jsonnet"}}}
  failing: {files: {app/a.jsonnet: "error 'no'"}, outcome: both-fail}
  no-object: {files: {app/a.jsonnet: "{ a: 1 }"}, outcome: both-fail}
