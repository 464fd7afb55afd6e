title: Orphans, and deleting a namespace
argocd: >-
  It never deletes a namespace that CreateNamespace made, so previews pile up. One in the manifests goes in its wave,
  with whatever is in it.
namespace: pr-17
options: [CreateNamespace=true, DeleteNamespace=ifNoOrphans]
scenes:
  - stage: [synced preview, created dump, open preview]
    say: This preview has DeleteNamespace=ifNoOrphans. Someone has created a PVC in its namespace by hand.
    predict:
      question: What goes with the app?
      choices: [Its own objects, Those and the PVC, The whole namespace]
      answer: 1
      because: No app tracks the PVC, so it is an orphan. It is never pruned, and it keeps its namespace.
    task: Press 4 to see the orphan, and 1 to come back. Then delete the app with D, and type shop.
    goal: [gone deploy/web, ended shop succeeded, present ns/pr-17, present pvc/dump]
    mistakes:
      - when: [gone pvc/dump]
        say: The PVC and its data are gone, and nobody asked whose they were.
  - stage: [created leftovers]
    say: The PVC's owner no longer needs it. Two preview apps are gone, and their namespaces remain.
    predict:
      question: How do you confirm deleting one?
      choices: [With a yes, By typing its name]
      answer: 2
      because: You are shown all that goes with a namespace, and give its name. It is listed again just before it goes.
    task: Select the namespace that is left over with j, and press ctrl-d.
    goal: [gone ns/pr-17, present ns/pr-18]
    mistakes:
      - when: [order -deploy/bench]
        say: pr-18 was not marked as left over. Someone was running a Deployment in it.
sources:
  preview: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {template: {spec: {containers: [{name: main, image: "web:1"}]}}}
  dump: |
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: dump, namespace: pr-17}
    spec: {resources: {requests: {storage: 50Gi}}}
  leftovers: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-17
      annotations: {wavedeck.dev/created-by: preview-17}
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: dump, namespace: pr-17}
    spec: {resources: {requests: {storage: 50Gi}}}
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-18
      annotations: {wavedeck.dev/created-by: preview-18}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: bench, namespace: pr-18}
    spec: {template: {spec: {containers: [{name: main, image: "bench:1"}]}}}
